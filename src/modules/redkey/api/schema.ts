import * as z from "zod/mini";
import type { Json, JsonObject } from "../../../formats/json.ts";
import { anyObject, type CustomKind, described, optional } from "../../../kube/objects/custom-kind.ts";
import type { KubeObject } from "../../../kube/objects/object.ts";
import { consistent, immutable, onlyGrows, wakesAsItSlept } from "./cel-rules.ts";
import { clusterLabel, Redkey, RedkeyConfig, specDefaults } from "./kind.ts";
import { confLines, resources, settings, tuning } from "./settings.ts";
import { redkeyStatus, revisionStatus } from "./status.ts";

function defaulted<T extends z.ZodMiniType>(field: T, value: Json, keywords: JsonObject = {}): T {
  return field.check(z.meta({ default: value, ...keywords }));
}

const notNegative = z.meta({ minimum: 0 });

const spec = z.strictObject({
  ...settings,
  primaries: settings.primaries.check(notNegative),
  replicasPerPrimary: defaulted(settings.replicasPerPrimary.check(notNegative), specDefaults.replicasPerPrimary),
  mode: defaulted(settings.mode, specDefaults.mode, immutable),
  ephemeral: defaulted(settings.ephemeral, specDefaults.ephemeral, immutable),
  storage: settings.storage.check(z.meta(onlyGrows)),
  storageClassName: defaulted(settings.storageClassName, specDefaults.storageClassName, immutable),
  accessModes: defaulted(
    optional("Of the volumes. Cannot change.", z.array(z.enum(["ReadWriteOnce", "ReadOnlyMany", "ReadWriteMany"]))),
    specDefaults.accessModes,
    immutable,
  ),
  deletePVC: defaulted(settings.deletePVC, specDefaults.deletePVC),
  purgeKeysOnRebalance: defaulted(settings.purgeKeysOnRebalance, specDefaults.purgeKeysOnRebalance),
  skipIfSuperseded: defaulted(settings.skipIfSuperseded, specDefaults.skipIfSuperseded),
  config: confLines,
  backup: optional("Has no effect.", z.boolean()),
  robin: optional(
    "The operator runs no agent beside the cluster, so only config has an effect.",
    z.strictObject({
      config: tuning,
      image: optional("Has no effect.", z.string()),
      resources: optional("Has no effect.", resources),
      template: optional("Has no effect.", anyObject),
    }),
  ),
});

const revisionSpec = z.strictObject({
  sequence: described("Its place among the revisions of its Redkey, from 1.", z.int()),
  ...settings,
  replicasPerPrimary: defaulted(settings.replicasPerPrimary, specDefaults.replicasPerPrimary),
  mode: defaulted(settings.mode, specDefaults.mode),
  skipIfSuperseded: defaulted(settings.skipIfSuperseded, false),
  redisConfig: confLines,
  robinConfig: tuning,
});

// Redkey Operator's CRDs admit an object with no spec, so one may be stored already.
const redkey = described(
  "A Redis or Valkey cluster, or a single server.",
  z.strictObject({
    spec: optional("What it should be.", spec, consistent),
    status: optional("How it stands.", redkeyStatus),
  }),
  wakesAsItSlept,
);

const revision = described(
  "One revision of a Redkey's spec. The operator writes these, and carries them out in order.",
  z.strictObject({
    spec: optional("The Redkey's spec at one generation.", revisionSpec),
    status: optional("How far it has been carried out.", revisionStatus),
  }),
);

export type RedkeyObject = KubeObject & z.infer<typeof redkey>;
export type RedkeyConfigObject = KubeObject & z.infer<typeof revision>;
export type RedkeySpec = z.infer<typeof spec>;
export type RevisionSpec = z.infer<typeof revisionSpec>;
export type RedkeyStatus = z.infer<typeof redkeyStatus>;
export type RevisionStatus = z.infer<typeof revisionStatus>;

const progress = [
  { name: "Status", type: "string", jsonPath: ".status.status" },
  { name: "Substatus", type: "string", jsonPath: ".status.substatus.status" },
  { name: "Partition", type: "integer", jsonPath: ".status.substatus.upgradingPartition" },
];

export const redkeyKind: CustomKind = {
  resource: Redkey,
  schema: redkey,
  names: { shortNames: ["rk"] },
  scale: { specReplicasPath: ".spec.primaries", statusReplicasPath: ".status.replicas" },
  columns: [
    { name: "Mode", type: "string", jsonPath: ".spec.mode" },
    { name: "Primaries", type: "integer", jsonPath: ".spec.primaries" },
    { name: "Replicas", type: "integer", jsonPath: ".spec.replicasPerPrimary" },
    { name: "Ephemeral", type: "boolean", jsonPath: ".spec.ephemeral" },
    { name: "PurgeKeys", type: "boolean", jsonPath: ".spec.purgeKeysOnRebalance" },
    { name: "Storage", type: "string", jsonPath: ".spec.storage", priority: 1 },
    { name: "DeletePVC", type: "boolean", jsonPath: ".spec.deletePVC", priority: 1 },
    { name: "Phase", type: "string", jsonPath: ".status.phase" },
    ...progress.map((column) => ({ ...column, priority: 1 })),
  ],
};

export const redkeyConfigKind: CustomKind = {
  resource: RedkeyConfig,
  schema: revision,
  names: { shortNames: ["rkc"] },
  columns: [
    { name: "Cluster", type: "string", jsonPath: `.metadata.labels.${clusterLabel.replaceAll(".", "\\.")}` },
    { name: "Sequence", type: "integer", jsonPath: ".spec.sequence" },
    { name: "ConfigPhase", type: "string", jsonPath: ".status.configPhase" },
    ...progress,
  ],
};
