/** Holds one informer of ConfigMaps, and answers each message from its parent with its own measurements. */
import { readdirSync, readFileSync } from "node:fs";
import { Informers } from "../../src/kube/cache/informers.ts";
import { Client } from "../../src/kube/client/client.ts";
import { cachedCredentials } from "../../src/kube/config/access.ts";
import { ConfigMap } from "../../src/kube/objects/kinds.ts";

export interface Sample {
  readonly synced: boolean;
  readonly objects: number;
  readonly changes: number;
  readonly restarts: number;
  readonly rssMiB: number;
  readonly heapMiB: number;
  readonly descriptors: number;
}

// A token and a CA, as in a pod: no kubeconfig reader is loaded.
const { server, ca, authorization, namespace } = JSON.parse(readFileSync(process.argv[2] ?? "", "utf8"));
const credentials = cachedCredentials(async () => ({
  credential: { authorization },
  expiresAtMs: Number.POSITIVE_INFINITY,
}));
const counts = { changes: 0, restarts: 0 };
const informers = new Informers(Client.connect({ server: new URL(server), ca, credentials }), {
  // A thousand reconnects at the real back-off would take hours.
  backoff: { minMs: 1, maxMs: 4 },
  onRestart: () => {
    counts.restarts += 1;
  },
  onListenerError: console.error,
});
const { informer } = informers.subscribe(
  { ...ConfigMap, namespace },
  {
    onChange: () => {
      counts.changes += 1;
    },
  },
);

process.on("disconnect", () => process.exit());
process.on("message", (collect) => {
  if (collect) globalThis.gc?.();
  const { rss, heapUsed } = process.memoryUsage();
  const [rssMiB, heapMiB, descriptors] = [rss / 2 ** 20, heapUsed / 2 ** 20, readdirSync("/proc/self/fd").length];
  process.send?.({
    ...counts,
    synced: informer.synced,
    objects: informer.store.size,
    rssMiB,
    heapMiB,
    descriptors,
  } satisfies Sample);
});
