import { expect, test } from "vitest";
import { claimOn, digester, markKey, markText, withoutMarks } from "./ownership.ts";

const key = markKey("operator", "controller");
const claim = { type: "Patcher", created: false, row: "r", leaves: [{ path: ["spec", 0], digest: "d", stored: "s" }] };
const object = { kind: "Deployment", metadata: { namespace: "shop", name: "web", uid: "u" } };
const text =
  '{"version":1,"kind":"Deployment","namespace":"shop","name":"web","uid":"u","type":"Patcher","created":false,"row":"r","leaves":[[["spec",0],"d","s"]]}';
const carrying = (mark, more = {}, kind = "Deployment") => ({
  kind,
  metadata: { ...object.metadata, annotations: { [key]: mark }, ...more },
});

test("the key, the digests and the format are fixed", () => {
  expect(key).toBe("pipeline.keelson.dev/76bb6eb1da57b850bbb1");
  expect([digester()("value"), digester("key")("value")]).toEqual(["oLeCGhHbUxm", "8cQ_cDhKOF6"]);
  expect(markText(object, claim)).toBe(text);
  expect(claimOn(carrying(text), key)).toEqual(claim);
});

test("a mark that was copied from another object is none", () => {
  for (const copy of [
    carrying(text, {}, "ReplicaSet"),
    carrying(text, { name: "other" }),
    carrying(text, { namespace: "other" }),
    carrying(text, { uid: "other" }),
  ])
    expect(claimOn(copy, key)).toBeUndefined();
});

test.for([
  ['{"version":2}', "in format 2"],
  ["{", "damaged"],
  ['{"version":1}', "damaged"],
])("%s never reads as absent", ([mark, message]) => {
  expect(() => claimOn(carrying(mark), key)).toThrow(message);
});

test("pipelines see no trace of a mark", () => {
  expect(withoutMarks(carrying(text, { labels: { [key]: "true", app: "web" } }))).toEqual({
    ...object,
    metadata: { ...object.metadata, labels: { app: "web" } },
  });
  expect(withoutMarks(object)).toBe(object);
});

test("the places that were empty are read back", () => {
  const noting = { ...claim, empties: [["spec"]] };

  expect(markText(object, noting)).toBe(text.replace(/}$/, ',"empties":[["spec"]]}'));
  expect(claimOn(carrying(markText(object, noting)), key)).toEqual(noting);
});
