import { expect, test } from "vitest";
import { specProblem } from "../../../kube/objects/custom-kind.ts";
import { openApiSchemaOf } from "../../../kube/objects/custom-kind-crd.ts";
import { redkeyConfigKind, redkeyKind } from "./crds.ts";
import { isEphemeral, revisionSpecOf, withDefaults } from "./revision-spec.ts";

test("a spec from a file gets exactly the CRD's defaults", () => {
  const fields = Object.entries(openApiSchemaOf(redkeyKind).properties.spec.properties);
  const defaults = fields.flatMap(([name, field]) => ("default" in field ? [[name, field.default]] : []));

  expect(withDefaults({ primaries: 3, mode: null })).toEqual({ primaries: 3, ...Object.fromEntries(defaults) });
});

test("a revision renames config and robin.config, and drops what its kind lacks", () => {
  const config = { reconciler: { intervalSeconds: 5 } };
  const shared = { primaries: 3, paused: true, skipIfSuperseded: false, auth: { secret: "s", overlapSeconds: 9 } };

  const spec = revisionSpecOf({ ...shared, config: "hz 20", backup: true, robin: { image: "robin", config } }, 7);

  expect(spec).toMatchObject({ ...shared, sequence: 7, ephemeral: true, redisConfig: "hz 20", robinConfig: config });
  expect(specProblem(redkeyConfigKind, { spec })).toBeUndefined();
});

test("a revision that does not say is ephemeral unless it has storage", () => {
  expect([isEphemeral({}), isEphemeral({ storage: "1Gi" })]).toEqual([true, false]);
});
