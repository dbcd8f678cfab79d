import { expect, test } from "vitest";
import { afterRun, compareWrites, describeLoop, zeroCounters } from "./detect.ts";

/** The number of the first run that is held, when the runs in `cycle` follow each other for ever. */
function firstHeld(...cycle) {
  let counters = zeroCounters;
  for (let run = 0; run < 1000; run += 1) {
    counters = afterRun(counters, ...cycle[run % cycle.length].split(" ")) ?? zeroCounters;
    if (counters.holds > 0) return run + 1;
  }
  return undefined;
}

test.for([
  ["a webhook that stamps", ["ownWrite metadataOnly"], 10],
  ["the same write, asked for at once", ["request same"], 10],
  ["a counter that wakes itself", ["ownWrite new"], 100],
  ["a stamp, among real edits", ["ownWrite metadataOnly", "external metadataOnly"], 19],
  ["a fight", ["otherWriter same", "ownWrite none"], 59],
  ["a fight under a stamp", ["otherWriter metadataOnly"], 30],
  ["an object that is deleted as soon as it is made", ["ownWrite same", "ownWrite none"], 61],
  ["work that asks to go on", ["request new"], undefined],
  ["real edits", ["external new"], undefined],
  ["real edits that change an annotation", ["external metadataOnly"], undefined],
  ["real edits, each of two steps", ["external new", "ownWrite new", "ownWrite none"], undefined],
  ["polling", ["request none"], undefined],
])("%s: runs %j are first held at %s", ([, cycle, expected]) => {
  expect(firstHeld(...cycle)).toBe(expected);
});

test("a loop ends with the first run that changes nothing", () => {
  expect(afterRun({ ...zeroCounters, repeats: 12, holds: 3 }, "ownWrite", "none")).toBeUndefined();
});

test("a loop ends with an edit that leads to another write", () => {
  expect(afterRun({ ...zeroCounters, repeats: 12, ownWrites: 12, holds: 9 }, "external", "new")).toMatchObject({
    holds: 0,
  });
});

const write = (metadata, data) => ({
  resource: { kind: "Secret" },
  ref: { namespace: "shop", name: "a" },
  result: { metadata: { name: "a", ...metadata }, data },
});

test.for([
  ["same", write({ uid: "2", resourceVersion: "9" }, { key: "x" })],
  ["metadataOnly", write({ annotations: { at: "1" } }, { key: "x" })],
  ["new", write({}, { key: "y" })],
])("a write counts as %s", ([expected, next]) => {
  expect(compareWrites([write({ uid: "1" }, { key: "x" })], [next])).toBe(expected);
});

test("a loop's cause names the stamp, and no key or value of the data", () => {
  const writes = ["1", "2"].map((at) => [write({ annotations: { at } }, { hunter2: `hunter${at}` })]);

  const message = describeLoop(zeroCounters, ...writes);

  expect(message).toMatch(/^Secret shop\/a .*metadata\.annotations\.at, data each time/);
  expect(message).not.toContain("hunter");
});
