import { expect, test } from "vitest";
import { hashText } from "../../../../formats/hash.ts";
import { passwordsIn, secretParts, versionAnnotation } from "../../manifests/auth-secret.ts";
import { nextAuthStep, withPassword } from "./password-rotation.ts";

const server = (masterauth, ...passwords) => ({
  masterauth,
  passwordHashes: passwords.map((one) => hashText(one, 64)),
});
const next = (servers, { current = "new", sharedMs, ...more } = {}) =>
  nextAuthStep({ current: current || undefined, earlier: [], sharedMs }, servers, {
    allReachable: true,
    overlapMs: 0,
    nowMs: 100,
    ...more,
  });

test.each([
  [[server("old", "old"), server("old", "old", "new")], "addPassword"],
  [[server("old", "old", "new")], "setMasterauth"],
  [[server("new", "old", "new")], "setRequirepass"],
  [[server("new", "new")], "nothing"],
  [[server("")], "setMasterauth"],
])("replicas can sign in at every stage of a change: %#", (servers, step) => {
  expect(next(servers).do).toBe(step);
});

test("the old password stays while a server is unreachable, and through the overlap", () => {
  const both = [server("new", "old", "new")];
  expect(next(both, { allReachable: false })).toEqual({ do: "wait" });
  expect(next(both, { overlapMs: 50 })).toEqual({ do: "noteShared" });
  expect(next(both, { overlapMs: 50, sharedMs: 60 })).toEqual({ do: "wait", untilMs: 110 });
  expect(next(both, { overlapMs: 50, sharedMs: 50 }).do).toBe("setRequirepass");
});

test("turning it off opens the servers before the replicas stop signing in", () => {
  expect(next([server("old", "old")], { current: "" }).do).toBe("setRequirepass");
  expect(next([server("old")], { current: "" }).do).toBe("setMasterauth");
});

test("a password that a server still takes outlasts newer ones", () => {
  const before = { current: "d", earlier: ["c", "b", "a"] };
  expect(withPassword(before, "e", new Set(["a"]))).toEqual({ current: "e", earlier: ["a", "d", "c"] });
});

test("the Secret reads back whole, and one of an unknown format is refused", () => {
  const passwords = { current: 'é "x"\n', earlier: ["a", "b"], sharedMs: 5000 };
  const { annotations, data } = secretParts(passwords);
  expect(passwordsIn({ metadata: { annotations }, data })).toEqual(passwords);
  expect(() => passwordsIn({ metadata: { name: "s", annotations: { [versionAnnotation]: "2" } } })).toThrow("format 2");
});
