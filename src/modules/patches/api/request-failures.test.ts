import { expect, test } from "vitest";
import { ApiError, NetworkError } from "../../../kube/errors.ts";
import { ConfigMap } from "../../../kube/objects/kinds.ts";
import { failureOf } from "./request-failures.ts";

const patch = {
  type: "merge",
  body: { data: { written: "hunter2", "computed.hunter2": "x" } },
  template: "data: {written: …}",
};
const attempt = { user: "u", verb: "patch", resource: ConfigMap, namespace: "shop", patch };
const causes = ["data[computed.hunter2]", "data[written]"].map((field) => ({
  field,
  reason: "FieldValueInvalid",
  message: "hunter2",
}));

test.for([
  [
    403,
    { message: 'User "u" cannot patch resource "configmaps"' },
    "Forbidden: u is not allowed to patch configmaps in namespace shop",
  ],
  [
    403,
    { message: 'User "k" cannot impersonate resource "serviceaccounts"' },
    "Forbidden: the right to impersonate u is missing",
  ],
  [
    403,
    { message: "the webhook dislikes hunter2", reason: "Forbidden" },
    "PatchRejected: the server answered 403 Forbidden;",
  ],
  [400, { message: "no", reason: "value hunter2 is bad" }, "PatchRejected: the server answered 400;"],
  [
    422,
    { reason: "Invalid", details: { causes } },
    "422 Invalid (data[*]: FieldValueInvalid, data[written]: FieldValueInvalid)",
  ],
  [503, { message: "hunter2" }, "ApiUnavailable: cannot patch configmaps: the server answered 503"],
])("%i %j", ([code, status, expected]) => {
  const { message } = failureOf(new ApiError("patch", code, status), attempt);
  expect(message).toContain(expected);
  expect(message).not.toContain("hunter2");
});

test("a conflict passes through, and a lost answer does not name the object", () => {
  const conflict = new ApiError("patch", 409, {});
  expect(failureOf(conflict, attempt)).toBe(conflict);
  expect(failureOf(new NetworkError("get Secret hunter2: no answer", { sent: true }), attempt).message).toBe(
    "ApiUnavailable: the API server did not answer",
  );
});
