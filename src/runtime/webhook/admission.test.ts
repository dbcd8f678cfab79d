import { expect, test } from "vitest";
import { answerReview, parseReview } from "./admission.ts";

const envelope = { apiVersion: "admission.k8s.io/v1", kind: "AdmissionReview" };
const request = { uid: "u", operation: "CREATE", object: { size: 1 }, oldObject: null };
const review = (changes: object = {}) => JSON.stringify({ ...envelope, request: { ...request, ...changes } });

test("a request is read with every digit of its integers", () => {
  expect(parseReview(review().replace(":1}", ":9007199254740993}"))).toEqual({
    ...request,
    object: { size: 9007199254740993n },
  });
});

test.each([
  ["nothing", ""],
  ["null", "null"],
  ["a cut body", review().slice(0, -1)],
  ["no request", JSON.stringify(envelope)],
  ["another version", review().replace("/v1", "/v1beta1")],
  ["no UID", review({ uid: undefined })],
  ["a numeric operation", review({ operation: 1 })],
  ["a list for an object", review({ object: [] })],
  ["text for the old object", review({ oldObject: "a" })],
])("%s is not a review", (_, text) => {
  expect(parseReview(text)).toBeUndefined();
});

test.each([
  ["an empty patch is left out", { allowed: true, patch: [], warnings: ["w"] }, { allowed: true, warnings: ["w"] }],
  [
    "a refusal gives its reason",
    { allowed: false, code: 422, message: "no" },
    { allowed: false, status: { code: 422, message: "no" } },
  ],
  [
    "a patch is lossless base64",
    { allowed: true, patch: [{ value: 9007199254740993n }] },
    { allowed: true, patchType: "JSONPatch", patch: btoa('[{"value":9007199254740993}]') },
  ],
] as const)("the answer echoes the UID, and %s", (_, verdict, response) => {
  expect(JSON.parse(answerReview("u", verdict))).toEqual({ ...envelope, response: { uid: "u", ...response } });
});
