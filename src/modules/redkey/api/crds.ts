/** The CustomResourceDefinitions: their schemas, short names and printer columns. */

import { type CustomKind, column } from "../../../kube/objects/custom-kind.ts";
import { backupSchema } from "./backup-schema.ts";
import { clusterLabel, Redkey, RedkeyBackup, RedkeyConfig } from "./kind.ts";
import { redkeySchema, revisionSchema } from "./schema.ts";

const progress = [
  { name: "Status", type: "string", jsonPath: ".status.status" },
  { name: "Substatus", type: "string", jsonPath: ".status.substatus.status" },
  { name: "Partition", type: "integer", jsonPath: ".status.substatus.upgradingPartition" },
];

export const redkeyKind: CustomKind = {
  resource: Redkey,
  schema: redkeySchema,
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

export const redkeyBackupKind: CustomKind = {
  resource: RedkeyBackup,
  schema: backupSchema,
  names: { shortNames: ["rkb"] },
  columns: [
    { name: "Redkey", type: "string", jsonPath: ".spec.redkey" },
    { name: "Phase", type: "string", jsonPath: ".status.phase" },
    { name: "Keys", type: "integer", jsonPath: ".status.keys" },
    { name: "Path", type: "string", jsonPath: ".status.path", priority: 1 },
    column.message,
    column.age,
  ],
};

export const redkeyConfigKind: CustomKind = {
  resource: RedkeyConfig,
  schema: revisionSchema,
  names: { shortNames: ["rkc"] },
  columns: [
    { name: "Cluster", type: "string", jsonPath: `.metadata.labels.${clusterLabel.replaceAll(".", "\\.")}` },
    { name: "Sequence", type: "integer", jsonPath: ".spec.sequence" },
    { name: "ConfigPhase", type: "string", jsonPath: ".status.configPhase" },
    ...progress,
  ],
};
