import { expect, test } from "vitest";
import { withoutOwnership } from "../decide/fields/ownership-metadata.ts";
import { createDigest, fieldListsOf, formatAnnotation, ownerKey, readAnnotation } from "./ownership-annotation.ts";

const key = ownerKey("operator", "controller");
const ownership = {
  type: "Patcher",
  created: false,
  row: "r",
  fields: [{ path: ["spec", 0], digest: "d", stored: "s" }],
};
const object = { kind: "Deployment", metadata: { namespace: "shop", name: "web", uid: "u" } };
const text =
  '{"version":2,"kind":"Deployment","namespace":"shop","name":"web","uid":"u","type":"Patcher","created":false,"row":"r","leaves":[[["spec",0],"d","s"]]}';
const carrying = (annotation, more = {}, kind = "Deployment") => ({
  kind,
  metadata: { ...object.metadata, annotations: { [key]: annotation }, ...more },
});

test("the key, the digests and the format are fixed", () => {
  expect(key).toBe("pipeline.keelson.dev/76bb6eb1da57b850bbb1");
  expect([createDigest()("value"), createDigest("key")("value")]).toEqual(["oLeCGhHbUxm", "8cQ_cDhKOF6"]);
  expect(formatAnnotation(object, ownership, fieldListsOf(ownership))).toBe(text);
  expect(readAnnotation(carrying(text), key)).toEqual(JSON.parse(text));
});

test("an ownership annotation that was copied from another object is ignored", () => {
  for (const copy of [
    carrying(text, {}, "ReplicaSet"),
    carrying(text, { name: "other" }),
    carrying(text, { namespace: "other" }),
    carrying(text, { uid: "other" }),
  ])
    expect(readAnnotation(copy, key)).toBeUndefined();
});

test.for([
  ['{"version":3}', "in format 3"],
  ["{", "damaged"],
  ['{"version":1}', "damaged"],
])("%s never reads as absent", ([annotation, message]) => {
  expect(() => readAnnotation(carrying(annotation), key)).toThrow(message);
});

test("pipelines see no ownership label or annotation", () => {
  expect(withoutOwnership(carrying(text, { labels: { [key]: "true", app: "web" } }))).toEqual({
    ...object,
    metadata: { ...object.metadata, labels: { app: "web" } },
  });
  expect(withoutOwnership(object)).toBe(object);
});

test("the annotation says which fields replaced a value, and never what that was", () => {
  const replacing = { ...ownership, fields: [{ ...ownership.fields[0], original: "hunter2" }] };

  expect(formatAnnotation(object, replacing, fieldListsOf(replacing))).toBe(text.replace(/}$/, ',"replaced":[0]}'));
});
