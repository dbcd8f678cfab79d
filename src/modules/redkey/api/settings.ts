/** The spec fields that Redkey and RedkeyConfig share. Each kind adds its own defaults and rules in schema.ts. */

import * as z from "zod/mini";
import { anyObject, described, int32, intOrString, optional, textMap } from "../../../kube/objects/custom-kind.ts";
import { externalAccess, tls, users } from "./access-settings.ts";
import { backups, restoreFrom } from "./backup-schema.ts";

const quantity = intOrString.check(
  z.meta({ pattern: "^[+-]?([0-9]+[.]?[0-9]*|[.][0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9.]+)?$" }),
);

export const resources = z.strictObject({
  limits: optional("The most that it may use.", z.record(z.string(), quantity)),
  requests: optional("What is reserved for it.", z.record(z.string(), quantity)),
  claims: optional(
    "Which of the pod's resource claims it uses.",
    z.array(z.strictObject({ name: z.string(), request: z.optional(z.string()) })),
    { "x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["name"] },
  ),
});

function integer(description: string, absent: number): z.ZodMiniOptional<z.ZodMiniInt> {
  return optional(`${description} Absent means ${absent}.`, z.int());
}

export const tuning = optional(
  "How the operator paces and measures this cluster. A change restarts nothing.",
  z.strictObject({
    reconciler: optional(
      "The longest pauses between looks at the cluster. An event ends a pause early.",
      z.strictObject({
        intervalSeconds: integer("When all is well.", 30),
        intervalOnErrorSeconds: integer("After a failure.", 10),
        intervalOnWaitSeconds: integer("While a step is under way.", 10),
      }),
    ),
    cluster: optional(
      "How long the servers are given.",
      z.strictObject({
        connectionMaxRetries: integer("Attempts to reach a node before an operation shows Error.", 10),
        connectionBackOffSeconds: integer("The longest pause between those attempts.", 10),
        clusterCommandTimeoutSeconds: integer("The deadline of one command.", 24),
        clusterMeetWaitSeconds: integer("The longest wait for nodes to learn of each other.", 5),
        rebalanceTimeoutSeconds: integer("How long an operation may go without progress.", 600),
      }),
    ),
    metrics: optional(
      "What the operator publishes about the servers.",
      z.strictObject({
        collectionIntervalSeconds: integer("The time between readings.", 60),
        redisInfoKeys: optional("Fields of INFO. Absent means a usual set, and empty none.", z.array(z.string())),
        metricsLabels: optional("Added to every series.", textMap),
      }),
    ),
    profiling: optional("Has no effect.", z.strictObject({ enabled: optional("Has no effect.", z.boolean()) })),
  }),
);

export const confLines = optional(
  "Lines of redis.conf, which win over the built-in ones. Pods restart only for what a server cannot change live.",
  z.string(),
);

const labelSelector = z.strictObject({
  matchLabels: optional("Labels that must all be there.", textMap),
  matchExpressions: optional(
    "Requirements that must all hold.",
    z.array(z.strictObject({ key: z.string(), operator: z.string(), values: z.optional(z.array(z.string())) })),
  ),
});

const networkPeer = z.strictObject({
  namespaceSelector: optional("Their namespaces. Absent means this one.", labelSelector),
  podSelector: optional("Their pods. Absent means all.", labelSelector),
  ipBlock: optional("Their addresses.", z.strictObject({ cidr: z.string(), except: z.optional(z.array(z.string())) })),
});

export const settings = {
  primaries: described("How many shards share the slots. 0 removes the servers.", int32),
  replicasPerPrimary: optional("How many replicas follow each primary.", int32),
  mode: optional(
    "A sharded cluster, one plain server, or one primary with replicas. Only standalone can change, to replication.",
    z.enum(["cluster", "standalone", "replication"]),
  ),
  image: optional("A Redis or Valkey image. Absent means the operator's default.", z.string()),
  version: optional("Any text. A change restarts the pods.", z.string()),
  resources: optional("Of the server's container. maxmemory is derived from its memory limit.", resources),
  auth: optional(
    "The password that clients and replicas must give.",
    z.strictObject({
      secret: optional("A Secret in this namespace with the key password. Absent means no password.", z.string()),
      overlapSeconds: optional(
        "How long the old password still works after a change. Absent means 0.",
        int32.check(z.minimum(0)),
      ),
    }),
  ),
  users,
  tls,
  externalAccess,
  backups,
  restoreFrom,
  ephemeral: optional("True keeps data in memory only; false needs storage. Cannot change.", z.boolean()),
  storage: optional("The size of each pod's volume, such as 1Gi. It may grow but not shrink.", z.string()),
  storageClassName: optional("Of the volumes. Empty means the default class. Cannot change.", z.string()),
  deletePVC: optional("True deletes a volume when its pod is scaled away or the Redkey is deleted.", z.boolean()),
  purgeKeysOnRebalance: optional("Has no effect: scaling and upgrades keep the keys.", z.boolean()),
  upgradeStrategy: optional(
    "How pods are replaced. Absent or Auto means RollingNPlusOne. Recreate replaces all at once, which loses the keys in memory.",
    z.enum(["Auto", "RollingNPlusOne", "Failover", "Recreate"]),
  ),
  skipIfSuperseded: optional("True skips a queued change of size when a later one follows it.", z.boolean()),
  paused: optional(
    "True stops all changes and repairs, and holds drains. Edits queue until it is lifted.",
    z.boolean(),
  ),
  labels: optional("For every object, pod and revision. A change restarts nothing.", textMap),
  annotations: optional("For every object, pod and revision. A change restarts nothing.", textMap),
  pdb: optional(
    "The PodDisruptionBudget, which refuses an eviction until the pod's keys are in another pod.",
    z.strictObject({
      enabled: optional(
        "False removes it, so that a drain loses keys. True with neither size also evicts only one pod at a time.",
        z.boolean(),
      ),
      pdbSizeAvailable: optional("If enabled, how many pods an eviction must leave ready, unless 0.", intOrString),
      pdbSizeUnavailable: optional(
        "If enabled, how many may be unready, unless 0 or pdbSizeAvailable applies.",
        intOrString,
      ),
    }),
  ),
  networkPolicy: optional(
    "A NetworkPolicy that admits clients from this namespace and from Keelson, and the cluster bus from its own pods.",
    z.strictObject({
      enabled: optional("Absent means true if from is given, or if a new Redkey has no password.", z.boolean()),
      from: optional("More clients, as the peers of a NetworkPolicy.", z.array(networkPeer)),
    }),
  ),
  override: optional(
    "Strategic merge patches for the objects that the operator makes. What it depends on is restored afterwards.",
    z.strictObject({
      statefulSet: optional("Part of a StatefulSet.", anyObject),
      service: optional("Part of a Service.", anyObject),
    }),
  ),
};
