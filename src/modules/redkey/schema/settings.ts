/** The fields that a Redkey hands on to its revisions, without the defaults and rules in which the two kinds differ. */
import * as z from "zod/mini";
import { anyObject, described, int32, intOrString, optional, textMap } from "../../../kube/custom-kind.ts";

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

export const settings = {
  primaries: described("How many shards share the slots. 0 removes the servers.", int32),
  replicasPerPrimary: optional("How many replicas follow each primary.", int32),
  mode: optional("A sharded cluster, or one plain server. Cannot change.", z.enum(["cluster", "standalone"])),
  image: optional("A Redis or Valkey image. Absent means the operator's default.", z.string()),
  version: optional("Any text. A change restarts the pods.", z.string()),
  resources: optional("Of the server's container.", resources),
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
  ephemeral: optional("True keeps data in memory only; false needs storage. Cannot change.", z.boolean()),
  storage: optional("The size of each pod's volume, such as 1Gi. It may grow but not shrink.", z.string()),
  storageClassName: optional("Of the volumes. Empty means the default class. Cannot change.", z.string()),
  deletePVC: optional("True deletes a volume when its pod is scaled away or the Redkey is deleted.", z.boolean()),
  purgeKeysOnRebalance: optional(
    "True lets an ephemeral cluster with no replicas be scaled or upgraded by recreating it, which loses all keys.",
    z.boolean(),
  ),
  upgradeStrategy: optional(
    "How pods are replaced. Absent or Auto means all at once if purgeKeysOnRebalance allows it, else RollingNPlusOne.",
    z.enum(["Auto", "RollingNPlusOne", "Failover"]),
  ),
  skipIfSuperseded: optional("True skips a queued change of size when a later one follows it.", z.boolean()),
  paused: optional("True stops all changes and repairs. Edits queue until it is lifted.", z.boolean()),
  labels: optional("For every object, pod and revision.", textMap),
  annotations: optional("For every object, pod and revision.", textMap),
  pdb: optional(
    "A PodDisruptionBudget. With neither size, one pod may be unavailable.",
    z.strictObject({
      enabled: optional("True makes one while there are at least two primaries.", z.boolean()),
      pdbSizeAvailable: optional("Its minAvailable, unless 0.", intOrString),
      pdbSizeUnavailable: optional("Its maxUnavailable, unless 0 or pdbSizeAvailable applies.", intOrString),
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
