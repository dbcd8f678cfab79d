import { expect, test } from "vitest";
import { app, fga, observedFrom, withMeta } from "../decide/fixtures.test-support.ts";

test.each([
  ['the tag "latest"', app("latest")],
  ["match the Deployment's selector", app("1", { "migration-labels": { app: "web" } })],
  ["move it to spec.template", withMeta(app(), { annotations: { "keelson.dev/migration-trigger": "x" } })],
  ['exactly "true"', app("1", { "migration-enabled": "True" })],
  ["did you mean keelson.dev/migration-command?", app("1", { "migration-comand": "[]" })],
  ["no effect in the OpenFGA profile", fga("v1", {}, { "migration-args": ["up"] })],
])("a setting that is valid but probably a mistake gets advice: %s", (advice, workload) => {
  expect(observedFrom({ workload }).advice).toEqual([expect.stringContaining(advice)]);
});

test("a correct workload gets no advice", () => {
  const workloads = [
    app("1", { "migration-labels": { team: "db" } }),
    fga("v1", {}, { "migration-max-attempts": "2" }),
  ];
  expect(workloads.flatMap((workload) => observedFrom({ workload }).advice)).toEqual([]);
});
