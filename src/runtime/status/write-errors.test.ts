import { expect, test } from "vitest";
import { ApiError } from "../../kube/errors.ts";
import { denialReason, isRefusedWrite, safeMessageOf } from "./write-errors.ts";

const quota = "exceeded quota: q, requested: secrets=1, used: secrets=2, limited: secrets=2";
const denied = 'admission webhook "policy.example.com" denied the request';

test.for([
  [403, `secrets "a" is forbidden: ${quota}`, `403: ${quota}`],
  [400, `${denied}: hunter2 is weak`, `400: ${denied}`],
  [500, 'failed calling webhook "a.example.com": admission webhook "hunter2" denied the request', '"a.example.com"'],
  [500, "etcdserver: mvcc: database space exceeded", "database space exceeded"],
  [422, 'Secret "a" is invalid: data: Invalid value: "hunter2"', "the server answered 422"],
])("a Secret's refusal with %s gives the reason and no value", ([code, message, expected]) => {
  const said = safeMessageOf(new ApiError("apply Secret shop/a", code, { message }));

  expect(said).toContain(expected);
  expect(said).not.toContain("hunter2");
});

test("a refused read is no refused write", () => {
  const refused = (action) => isRefusedWrite(new ApiError(action, 403, {}));
  expect(["get Job shop/a", "create Job shop/a", "create Job shop/"].map(refused)).toEqual([false, true, true]);
});

test("a policy's words are shown without anything that the objects hold", () => {
  const message = `${denied}: Frozen until Monday: "swordfish", SWORDFISH, sword, plover, 4711 and replicas=3 in colour.`;
  const objects = [{ data: { colour: "swordfish", pin: 4711 } }, { data: { other: btoa("plover") } }];
  const error = new ApiError("patch ConfigMap shop/a", 400, { message });

  expect(denialReason(error, objects, "data: {colour: x}")).toBe(
    `${denied}: Frozen until Monday: *, *, *, *, * and * in colour.`,
  );
  expect(denialReason(error)).toBe(denied);
});
