import { expect, test } from "vitest";
import { controlledBy } from "../../../kube/objects/object.ts";
import {
  ago,
  app,
  configMap,
  entryOf,
  fga,
  leftOver,
  planOf,
  recordOf,
  withMeta,
} from "../decide/fixtures.test-support.ts";
import { contentOf, readRecord, readState, recordData, stateData } from "./stored.ts";

const web = app();

test("the record's stored form is fixed, and reads back", () => {
  const record = {
    id: "b",
    version: "2",
    trigger: "t",
    migratedAt: ago(0),
    jobName: "j",
    jobUid: "u",
    applied: ["a", "b"],
  };
  const data = { ...record, formatVersion: "1", applied: '["a","b"]' };
  expect(recordData(record)).toEqual(data);
  expect(readRecord(configMap(web, "r", data), web)).toMatchObject({ is: "usable", value: record });
});

test("the state reads back, with the fields that a later release added to its history", () => {
  const history = [{ ...entryOf(web), later: true }];
  const state = { phase: "Failed", reason: "r", message: "m", jobUid: "u", advice: ["a"], history } as const;
  expect(readState(configMap(web, "s", stateData(state)), web)).toMatchObject({ is: "usable", value: state });
});

test("a record of OpenFGA's operator counts as having applied its own version", () => {
  const { id } = planOf(fga()).identity;
  expect(readRecord(configMap(fga(), "r", { version: "v1" }), fga())).toMatchObject({
    value: { id, trigger: "", applied: [id] },
  });
});

test.each(["", "null", "{}", "[null]", '[{"id":"a"}]', "[1]"])("a list of %j blocks and names its key", (text) => {
  const found = configMap(web, "c", { history: text, applied: text });
  expect(readState(found, web)).toMatchObject({ is: "unusable", why: expect.stringContaining('"history"') });
  expect(readRecord(found, web)).toMatchObject({ is: "unusable", why: expect.stringContaining('"applied"') });
});

test("an unknown format never reads as absent, even in an earlier workload's object", () => {
  const found = configMap(web, "s", { formatVersion: "2" });
  expect([found, leftOver(found)].map((one) => readState(one, web).is)).toEqual(["unusable", "unusable"]);
});

test("an earlier workload's record may be replaced but does not count as migrated", () => {
  const found = leftOver(recordOf(web));
  const storedMap = readRecord(found, web);
  expect([storedMap.is, contentOf(storedMap)]).toEqual(["usable", undefined]);
});

test.each([{ name: "other" }, { kind: "StatefulSet" }])(
  "a ConfigMap with Keelson's labels and the owner %j is unusable",
  (owner) => {
    const found = withMeta(recordOf(web), { ownerReferences: [{ ...controlledBy(web), uid: "other", ...owner }] });
    expect(readRecord(found, web).is).toBe("unusable");
  },
);
