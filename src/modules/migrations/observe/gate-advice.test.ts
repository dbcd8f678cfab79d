import { expect, test } from "vitest";
import { optIn, template, workload } from "../gate/fixtures.test-support.ts";
import { gateAdvice } from "./gate-advice.ts";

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
