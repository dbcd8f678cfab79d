import * as z from "zod/mini";
import { anyObject, condition, described, int32, int64, optional } from "../../../kube/objects/custom-kind.ts";
import { restoreStatus } from "./backup-schema.ts";

const node = z.strictObject({
  role: optional("primary or replica.", z.string()),
  ip: optional("The pod's address.", z.string()),
  replicationStatus: optional("How a replica's link to its primary stands.", z.string()),
  id: optional("Its node ID in the cluster.", z.string()),
  slots: optional("The slots that it owns, such as 0-5460,6000.", z.string()),
  primary: optional("The pod that a replica follows.", z.string()),
  version: optional("Its engine and version, such as Valkey 9.1.0.", z.string()),
  address: optional("With externalAccess: where outside clients reach it, as host:port.", z.string()),
  dataBytes: optional("The memory that its keys take, to within a tenth or 1 MiB.", int64),
});

const operation = described("The operation under way, such as ScalingUp, or Ready, Maintenance or Error.", z.string());

const substatus = described(
  "Where the operation stands.",
  z.strictObject({
    status: described("Its step, or empty when idle.", z.string()),
    upgradingPartition: described("The shard that an upgrade has reached.", z.int()),
  }),
);

const common = {
  nodes: described("The servers, by the name of their pod.", z.record(z.string(), node)),
  slotsMoved: optional("How many slots the operation has moved.", z.int()),
  slotsToMove: optional("How many slots the operation has to move.", z.int()),
  tls: optional(
    "The certificate that the servers are given.",
    z.strictObject({
      notBefore: described("When it became valid.", z.string(), { format: "date-time" }),
      notAfter: described("When it expires.", z.string(), { format: "date-time" }),
      clientSecret: optional("If Keelson issues it: the Secret for clients, with ca.crt.", z.string()),
    }),
  ),
  lastBackup: optional(
    "The newest backup that is complete and verified.",
    z.strictObject({
      name: described("Its RedkeyBackup.", z.string()),
      time: described("When it began.", z.string(), { format: "date-time" }),
    }),
  ),
  conditions: optional("Progress and health.", z.array(condition)),
  lastUpdatedAt: optional("When this status last changed.", z.string(), { format: "date-time" }),
  observedGeneration: optional("The generation that this status is about.", int64),
};

const count = int32.check(z.minimum(0), z.maximum(100_000));

export const redkeyStatus = z.strictObject({
  phase: described("Ready, Degraded, Configuring or Error.", z.string()),
  status: z.optional(operation),
  substatus: z.optional(substatus),
  replicas: optional("How many primaries own slots; if it is no cluster, 1 while its server answers.", int32),
  lastLoss: optional(
    "The last time that keys were lost with their only copy.",
    z.strictObject({
      time: described("When it was found.", z.string(), { format: "date-time" }),
      message: described("What was lost.", z.string()),
    }),
  ),
  lastScheduleTime: optional("When the schedule last created a backup.", z.string(), { format: "date-time" }),
  restore: restoreStatus,
  closedByDefault: optional("True if it gets a NetworkPolicy whenever it has no password.", z.boolean()),
  lastAppliedPrimaries: optional("The primaries to which a persistent cluster must return from 0.", count),
  lastAppliedReplicasPerPrimary: optional("The replicas to which a persistent cluster must return from 0.", count),
  ...common,
});

export const revisionStatus = z.strictObject({
  configPhase: optional("Pending, InProgress, Superseded or Applied.", z.string()),
  status: operation,
  substatus,
  ...common,
  pinned: optional(
    "What this revision's pods are made from, kept so that a new release of the operator restarts none.",
    z.strictObject({
      version: described("The version of this record.", z.int()),
      podTemplate: described("The template as it was rendered.", anyObject),
    }),
  ),
  wipes: optional("The UIDs of the pods that this revision replaces all at once.", z.array(z.string())),
  upgrade: optional(
    "How this revision replaces pods while it keeps their keys.",
    z.enum(["RollingNPlusOne", "Failover"]),
  ),
});
