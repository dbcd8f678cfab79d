import { expect, test } from "vitest";
import { digester, fieldsOf, markKey, markOn, markText, withoutMarks } from "./ownership-annotation.ts";

const key = markKey("operator", "controller");
const claim = { type: "Patcher", created: false, row: "r", leaves: [{ path: ["spec", 0], digest: "d", stored: "s" }] };
const object = { kind: "Deployment", metadata: { namespace: "shop", name: "web", uid: "u" } };
const text =
  '{"version":2,"kind":"Deployment","namespace":"shop","name":"web","uid":"u","type":"Patcher","created":false,"row":"r","leaves":[[["spec",0],"d","s"]]}';
const carrying = (mark, more = {}, kind = "Deployment") => ({
  kind,
  metadata: { ...object.metadata, annotations: { [key]: mark }, ...more },
});

test("the key, the digests and the format are fixed", () => {
  expect(key).toBe("pipeline.keelson.dev/76bb6eb1da57b850bbb1");
  expect([digester()("value"), digester("key")("value")]).toEqual(["oLeCGhHbUxm", "8cQ_cDhKOF6"]);
  expect(markText(object, claim, fieldsOf(claim))).toBe(text);
  expect(markOn(carrying(text), key)).toEqual(JSON.parse(text));
});

test("a mark that was copied from another object is none", () => {
  for (const copy of [
    carrying(text, {}, "ReplicaSet"),
    carrying(text, { name: "other" }),
    carrying(text, { namespace: "other" }),
    carrying(text, { uid: "other" }),
  ])
    expect(markOn(copy, key)).toBeUndefined();
});

test.for([
  ['{"version":3}', "in format 3"],
  ["{", "damaged"],
  ['{"version":1}', "damaged"],
])("%s never reads as absent", ([mark, message]) => {
  expect(() => markOn(carrying(mark), key)).toThrow(message);
});

test("pipelines see no trace of a mark", () => {
  expect(withoutMarks(carrying(text, { labels: { [key]: "true", app: "web" } }))).toEqual({
    ...object,
    metadata: { ...object.metadata, labels: { app: "web" } },
  });
  expect(withoutMarks(object)).toBe(object);
});

test("the annotation says which fields replaced a value, and never what that was", () => {
  const replacing = { ...claim, leaves: [{ ...claim.leaves[0], original: "hunter2" }] };

  expect(markText(object, replacing, fieldsOf(replacing))).toBe(text.replace(/}$/, ',"replaced":[0]}'));
});
