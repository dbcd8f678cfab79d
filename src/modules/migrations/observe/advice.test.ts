import { expect, test } from "vitest";
import { app, fga, observedFrom, withMeta } from "../decide/fixtures.test-support.ts";
import { optIn, template, workload } from "../gate/fixtures.test-support.ts";
import { gateAdvice } from "./advice.ts";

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

test.each([
  ["Deployment", { replicas: 3 }, "webhook", undefined],
  ["Deployment", { replicas: 9, strategy: { rollingUpdate: { maxUnavailable: 0 } } }, "webhook", undefined],
  ["Deployment", { replicas: 4 }, "webhook", "maxUnavailable"],
  ["Deployment", { replicas: 1, strategy: { rollingUpdate: { maxSurge: 0 } } }, "webhook", "raise maxSurge"],
  ["Deployment", { replicas: 8, strategy: { rollingUpdate: { maxSurge: "0%" } } }, "webhook", "raise maxSurge"],
  ["Deployment", { strategy: { type: "Recreate" } }, "webhook", "Recreate"],
  ["Deployment", { template: template("app:1", optIn, { nodeName: "a" }) }, "webhook", "nodeName"],
  [
    "Deployment",
    { template: { ...template("app:1"), metadata: { labels: { "keelson.dev/migration-gate": "true" } } } },
    "webhook",
    "taken as strict",
  ],
  ["Deployment", {}, "off", "the gate is off"],
  ["Deployment", {}, "forbidden", "lacks the rights"],
  ["Deployment", {}, "written", "serves no webhook"],
  ["StatefulSet", {}, "webhook", "one short"],
])("advice for a %s with %j", (kind, spec, enabled, words) => {
  expect(gateAdvice(workload(kind, spec), enabled)).toEqual(
    words === undefined ? [] : [expect.stringContaining(words)],
  );
});
