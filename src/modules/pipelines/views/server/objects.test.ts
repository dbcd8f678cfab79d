import { expect, test } from "vitest";
import { stringifyJson } from "../../../../formats/json.ts";
import { StatusError } from "../status-error.ts";
import { Views } from "../store.ts";
import { parseBody } from "./body.ts";
import { write } from "./objects.ts";

const [json, yaml] = ["application/json", "application/yaml"];
const [merge, jsonPatch] = ["application/merge-patch+json", "application/json-patch+json"];

function setUp() {
  const view = new Views().declare("g", "Note");
  const stored = view.put({ metadata: { namespace: "x", name: "a" }, secret: "hunter2".repeat(100_000) }, "pipeline");
  const send = (verb: Parameters<typeof write>[0], type: string, body: unknown, search = "") => {
    const target = { view, namespace: "x", name: verb === "create" ? "" : "a", query: new URLSearchParams(search) };
    return write(verb, target, parseBody(type, Buffer.from(typeof body === "string" ? body : stringifyJson(body))));
  };
  return { view, stored, send };
}

const named = (more: object) => ({ metadata: { name: "b", ...more } });
const aliases = `metadata: {name: b}\na: &a ${"x".repeat(100_000)}\nb: [${"*a,".repeat(20)}]`;

test.each([
  ["a name that is taken", "create", json, named({ name: "a" }), 409],
  ["no name", "create", json, { metadata: {} }, 422],
  ["a long name", "create", json, named({ name: "n".repeat(254) }), 422],
  ["another namespace", "create", json, named({ namespace: "y" }), 400],
  ["another kind", "create", json, { ...named({}), kind: "Other" }, 400],
  ["a label that is no string", "create", json, named({ labels: { a: 1 } }), 422],
  ["finalizers that are no list", "create", json, named({ finalizers: "a" }), 422],
  ["a list", "create", json, [], 400],
  ["broken JSON", "create", json, '{"a": hunter2}', 400],
  ["broken YAML", "create", yaml, "a: [hunter2", 400],
  ["an infinite number", "create", json, '{"metadata":{"name":"b"},"n":1e999}', 400],
  ["deep nesting", "create", json, `{"metadata":{"name":"b"},"n":${"[".repeat(50_000)}${"]".repeat(50_000)}}`, 400],
  ["aliases that expand too far", "create", yaml, aliases, 413],
  ["protobuf", "create", "application/vnd.kubernetes.protobuf", "k8s", 415],
  ["a rename", "update", json, named({}), 400],
  ["an old version", "update", json, named({ name: "a", resourceVersion: "1" }), 409],
  ["a patch for an old version", "patch", merge, { metadata: { resourceVersion: "1" } }, 409],
  ["a patch that moves the object", "patch", merge, { metadata: { namespace: "y" } }, 400],
  ["a patch whose result is too large", "patch", merge, { more: "é".repeat(500_000) }, 413],
  ["a false test", "patch", jsonPatch, [{ op: "test", path: "/secret", value: "no" }], 422],
  ["a patch of no known type", "patch", json, {}, 415],
  ["a delete of another uid", "delete", json, { preconditions: { uid: "other" } }, 409],
  ["an unknown dry run", "delete", json, { dryRun: ["Some"] }, 400],
] as const)("%s is refused, changes nothing and quotes no value", (_, verb, type, body, code) => {
  const { view, stored, send } = setUp();

  const statusError = (() => {
    try {
      return send(verb, type, body);
    } catch (error) {
      return error;
    }
  })();

  expect(statusError).toBeInstanceOf(StatusError);
  expect(statusError).toMatchObject({ code });
  expect(stringifyJson((statusError as StatusError).status)).not.toContain("hunter2");
  expect([...view.entries.values()]).toEqual([stored]);
});

test("a dry run answers as the write would, and writes nothing", () => {
  const { view, stored, send } = setUp();

  expect(send("create", json, named({}), "dryRun=All")).toMatchObject({ code: 201, body: named({ namespace: "x" }) });
  expect(send("patch", merge, { secret: "new" }, "dryRun=All").body.secret).toBe("new");
  expect(send("delete", json, { dryRun: ["All"] }).code).toBe(200);
  expect([...view.entries.values()]).toEqual([stored]);
});

test("YAML keeps 64-bit integers, and generateName makes a name", () => {
  const { body } = setUp().send("create", yaml, "metadata: {generateName: b-}\nbig: 9223372036854775807");

  expect(body).toMatchObject({ metadata: { name: expect.stringMatching(/^b-\w+$/) }, big: 2n ** 63n - 1n });
});

test("a delete does not reveal the object", () => {
  const { view, send } = setUp();

  expect(stringifyJson(send("delete", json, "").body)).not.toContain("hunter2");
  expect(view.entries.size).toBe(0);
});

test("a dry run shows the version that is stored, and none for a new object", () => {
  const { stored, send } = setUp();

  expect(stringifyJson(send("create", json, named({}), "dryRun=All").body)).not.toContain("resourceVersion");
  expect(send("patch", merge, { secret: "new" }, "dryRun=All").body).toMatchObject({
    metadata: { resourceVersion: String(stored.version) },
  });
});

test.each([58, 59, 300])("a generateName of %i characters gives a name of 63", (length) => {
  const generateName = "n".repeat(length);

  const { body } = setUp().send("create", json, { metadata: { generateName } });

  expect(body).toMatchObject({ metadata: { generateName, name: expect.stringMatching(/^n{58}[a-z0-9]{5}$/) } });
});
