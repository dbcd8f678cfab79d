import { expect, test } from "vitest";
import { app, fga, jobOf, planOf } from "../decide/fixtures.test-support.ts";
import { jobOrigin, versionOf } from "./identity.ts";

test.each([
  ["app:1.2", "1.2"],
  ["app", "latest"],
  ["registry.test:5000/app", "latest"],
  ["registry.test:5000/app:v2", "v2"],
  ["app:v2@sha256:abc", "sha256:abc"],
])("the version of %s is %s", (image, version) => {
  expect(versionOf(image)).toBe(version);
});

// Ids are stored in clusters: a change would migrate every workload again. To check one, give its text to sha256sum.
test.each([
  ['{"trigger":"","version":"v1"}', "1fca4d252fb0ea8b", fga()],
  ['{"trigger":"t","version":"v1"}', "be9bac77e17a09ae", fga("v1", { "migration-trigger": "t" })],
  ['{"args":["up"],"image":"app:1","trigger":""}', "6ed6b86ecb16c5db", app()],
  [
    '{"args":["up"],"command":["go"],"image":"app:1","migrationImage":"tool:1","trigger":"t"}',
    "322c76c71d28fae3",
    app("1", { "migration-command": ["go"], "migration-image": "tool:1", "migration-trigger": "t" }),
  ],
])("the id of %s is always %s, and its Job says so", (_, id, workload) => {
  const { identity, profile, templateHash } = planOf(workload);
  expect(identity.id).toBe(id);
  expect(jobOrigin(jobOf(workload))).toEqual({ identity, profile, templateHash });
});

test("another registry is another identity in the generic profile only", () => {
  const mirrored = (image: string) => ({ containers: [{ name: "openfga", image: "mirror.test/".concat(image) }] });
  expect(planOf(fga("v1", {}, {}, mirrored("openfga:v1"))).identity).toEqual(planOf(fga()).identity);
  expect(planOf(app("1", {}, mirrored("app:1"))).identity.id).not.toBe(planOf(app()).identity.id);
});
