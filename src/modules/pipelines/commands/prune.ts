/** Retracts an Operator's orphans: objects that lost their rows through an edit, and were kept. */
import type { Client } from "../../../kube/client/client.ts";
import { hasCode, UnavailableError } from "../../../kube/errors.ts";
import { keyOf } from "../../../kube/objects/object.ts";
import { Schemas } from "../../../runtime/target-writes/schemas.ts";
import { ObjectWriter } from "../act/object-writer.ts";
import { Operator } from "../api/kind.ts";
import type { LiveObject } from "../api/objects.ts";
import { ownerKey, readAnnotation } from "../api/ownership-annotation.ts";
import type { WrittenKind } from "../api/schema.ts";
import { type Cluster, liveCluster } from "../cluster/cluster.ts";
import type { Intent } from "../decide/object.ts";
import { nativeRules } from "../decide/rules.ts";

export interface Pruned {
  /** As in `ConfigMap shop/settings`. */
  readonly object: string;
  /** A retained object is not touched. */
  readonly result: "deleted" | "given back" | "retained" | "changed meanwhile";
}

/** Writes as the caller. Throws before the first write if the Operator's status is too old or not Ready. */
export async function* pruneOrphans(name: string, client: Client, dryRun: boolean): AsyncGenerator<Pruned> {
  const operator = await client.get(Operator, { name });
  if (operator === undefined) throw new Error(`there is no Operator ${name}`);
  const { metadata, status } = operator;
  if (status?.observedGeneration !== metadata.generation)
    throw new Error(`Keelson has not finished with the last edit of Operator ${metadata.name}; try again when it has`);
  const entries = status?.written?.filter(({ orphaned }) => orphaned !== undefined) ?? [];
  // Any present controller may take over the objects of a removed one, so then all must be Ready.
  const unready = status?.controllers?.find(
    ({ name, conditions }) =>
      conditions?.[0]?.reason !== "Ready" && entries.some(({ controller, kept }) => kept || controller === name),
  );
  if (unready !== undefined)
    throw new Error(
      `controller ${unready.name} is not Ready, so an object that has no row may yet get one; mend that first`,
    );
  const informers = {
    subscribe: (): never => {
      throw new Error("pruning watches nothing");
    },
  };
  const cluster = liveCluster({ client, informers, schemas: new Schemas(client), namespace: undefined }, undefined);
  for (const entry of entries) yield* pruneTarget(operator, entry, cluster, client, dryRun);
}

async function* pruneTarget(
  { metadata, spec }: Operator,
  { controller, apiGroup, kind, namespaces, kept, retain }: WrittenKind,
  cluster: Cluster,
  client: Client,
  dryRun: boolean,
): AsyncGenerator<Pruned> {
  const resource = await cluster.search(apiGroup, undefined, kind).catch((error: unknown) => {
    if (!(error instanceof UnavailableError && error.reason === "KindNotFound")) throw error;
  });
  if (resource === undefined) return;
  const key = ownerKey(metadata.name, controller);
  const rules = nativeRules(resource, metadata.uid);
  const writer = new ObjectWriter({
    cluster,
    resource,
    ownerKey: key,
    operator: metadata.name,
    config: {},
    rules,
    isRunning: () => false,
    relatedOwners: () =>
      spec.controllers.flatMap(({ name }) => (name === controller ? [] : ownerKey(metadata.name, name))),
  });
  const intent: Intent = {
    wanted: undefined,
    revision: undefined,
    formerDigest: rules.digest,
    retention: {
      kind: resource,
      deletes: true,
      controller: kept ? "removed" : "present",
      revision: undefined,
      retain,
      prunes: true,
    },
  };
  const labelSelector = { matchExpressions: [{ key, operator: "Exists" }] };
  for (const namespace of namespaces ?? [undefined]) {
    for (const live of (await client.list(resource, { namespace, labelSelector })) as LiveObject[]) {
      const annotation = readAnnotation(live, key);
      if (annotation === undefined || !(kept || annotation.orphaned)) continue;
      const object = `${kind} ${keyOf(live.metadata)}`;
      const observed = await writer.observe(live, false);
      const plan = writer.decide(live.metadata, observed, intent, () => []);
      if (plan.do === "keep" && plan.ownership !== undefined) {
        yield { object, result: "retained" };
        continue;
      }
      const hooks = { beforeWrite: (): void => undefined, afterWrite: (): void => undefined };
      const done: Pruned["result"] = plan.do === "delete" ? "deleted" : "given back";
      const result = dryRun
        ? done
        : await writer.act(live.metadata, plan, observed, intent, hooks).then(
            () => done,
            (error: unknown) => {
              if (!hasCode(error, 409)) throw error;
              return "changed meanwhile" as const;
            },
          );
      yield { object, result };
    }
  }
}
