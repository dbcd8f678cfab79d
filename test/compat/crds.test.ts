import { expect, test } from "vitest";
import { cli } from "../support/cluster/cluster.ts";
import { upstreamPath } from "../support/cluster/upstream.ts";

async function diff(old: string, next: string, input?: string) {
  const { code, stdout, stderr } = await cli(["crd", "diff", old, next, "-o=json"], input);
  expect(stderr).toBe("");
  return { code, findings: JSON.parse(stdout).findings };
}

const ramp = "spec.rollout.steps[*].rampPercentage";

test.for([
  ["additive", "old", 0, { "field-added": ["spec.tls"] }],
  ["additive", "new", 1, { "field-removed": ["spec.tls"] }],
  [
    "breaking",
    "old",
    1,
    {
      "field-removed": ["spec.mutualTLSSecret"],
      "field-added": ["spec.mutualTLSSecretRef"],
      "pattern-changed": ["spec.hostPort"],
      cosmetic: [""],
    },
  ],
  [
    "breaking-large",
    "old",
    1,
    {
      "field-removed": ["spec.selector", "spec.workerOptions.connection"],
      "field-added": ["spec.workerOptions.connectionRef"],
      "required-added": ["spec.workerOptions.connectionRef"],
      "type-changed": [ramp],
      "bound-tightened": [
        ramp,
        "spec.workerOptions.temporalNamespace",
        "status.targetVersion.rampPercentage",
        "status.versionCount",
      ],
      "default-added": [
        "minReadySeconds",
        "progressDeadlineSeconds",
        "replicas",
        "sunset.deleteDelay",
        "sunset.scaledownDelay",
      ].map((path) => `spec.${path}`),
      cosmetic: [""],
    },
  ],
])(
  "Temporal's %s change, from its %s side, exits %i with exactly its known findings",
  async ([pair, from, code, expected]) => {
    const [old, next] = (from === "old" ? ["old", "new"] : ["new", "old"]).map((side) =>
      upstreamPath(`temporal/${pair}/${side}.yaml`),
    );
    const result = await diff(old, next);
    const found = {};
    for (const { rule, path } of result.findings) found[rule] = [...new Set([...(found[rule] ?? []), path])];
    expect([result.code, found]).toEqual([code, expected]);
  },
);

/** Each of these is in the switching guide. */
test.for([
  ["patch-operator/config/crd/bases", ["error patches cel-changed"]],
  ["dcontroller/crd", []],
  ["dcontroller/successor/crd", ["error operators default-changed spec.controllers[*].type"]],
  [
    "redkey/crds",
    [
      "error redkeys cel-changed",
      "error redkeys cel-changed spec.mode",
      "error redkeys bound-tightened spec.replicasPerPrimary",
    ],
  ],
])("from %s to our CRDs nothing is lost, and nothing breaks but what is listed", async ([folder, listed]) => {
  const ours = (await cli(["manifests", "crds"])).stdout;
  const { findings } = await diff(upstreamPath(folder), "-", ours);
  const grave = findings.filter(({ severity }) => severity === "loss" || severity === "error");
  expect([
    ...new Set(grave.map(({ severity, crd, rule, path }) => `${severity} ${crd.split(".")[0]} ${rule} ${path}`.trim())),
  ]).toEqual(listed);
});
