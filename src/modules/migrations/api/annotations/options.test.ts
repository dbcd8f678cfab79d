import { expect, test } from "vitest";
import { app, fga, planOf, settings } from "../../decide/fixtures.test-support.ts";
import { planFor } from "../../job/plan.ts";
import type { Workload } from "../workload.ts";

function expectRefusal(workload: Workload, key: string) {
  const plan = planFor(workload, settings);
  expect(plan).toMatchObject({ is: "invalid", problem: expect.stringContaining(`annotation ${key}: `) });
  expect(JSON.stringify(plan)).not.toContain("hunter2");
}

test.each<[string, unknown]>([
  ["migration-service-account", "hunter2!"],
  ["migration-init-containers", "hunter2"],
  ["migration-init-containers", [{ name: "a", image: "a", enw: "hunter2" }]],
  ["migration-init-containers", [{ name: "migrate-database", image: "hunter2" }]],
  ["migration-sidecars", [{ name: "a", args: ["hunter2"] }]],
  ["migration-sidecars", '[] "hunter2"'],
  ["migration-volumes", { name: "hunter2" }],
  ["migration-volumes", [{ name: "hunter2" }, { name: "hunter2" }]],
  ["migration-volume-mounts", [{ name: "hunter2" }]],
  ["migration-resources", { limits: "hunter2" }],
  ["migration-labels", { team: "hunter2!" }],
  ["migration-annotations", { team: ["hunter2"] }],
  ["migration-annotations", { "not a key": "hunter2" }],
])("%s of %j is refused under either prefix, by key and without the value", (key, value) => {
  expectRefusal(app("1", { [key]: value }), `keelson.dev/${key}`);
  expectRefusal(fga("v1", { [key]: value }), `openfga.dev/${key}`);
});

test.each<[string, unknown]>([
  ["migration-env", '[{"name":"A","value":hunter2}]'],
  ["migration-env", [{ name: "A", valueFrom: { secretKeyRef: { key: "hunter2", nmae: "a" } } }]],
  ["migration-exclude-containers", "absent"],
  ["migration-on-rollback", "hunter2"],
  ["migration-max-attempts", "-1"],
  ["migration-deadline-seconds", "2147483648"],
  ["migration-backoff-limit", "1.5"],
])("%s of %j is refused in both profiles", (key, value) => {
  expectRefusal(app("1", { [key]: value }), `keelson.dev/${key}`);
  expectRefusal(fga("v1", {}, { [key]: value }), `keelson.dev/${key}`);
});

test.each<[string, unknown]>([
  ["migration-command", "migrate --password hunter2"],
  ["migration-args", ["hunter2", 1]],
  ["migration-image", "hunter2 latest"],
])("%s of %j is refused in the generic profile", (key, value) => {
  expectRefusal(app("1", { [key]: value }), `keelson.dev/${key}`);
});

test.each(["", "[]", "null"])("the generic profile must say what to run, which arguments of %j do not", (args) => {
  expectRefusal(app("1", { "migration-args": args }), "keelson.dev/migration-enabled");
});

test("an empty annotation is an absent one", () => {
  expect(planOf(fga("v1", { "migration-trigger": "", "migration-volumes": "" })).job).toEqual(planOf(fga()).job);
});
