/** Reads both ends of `migration-wait-for`: the workloads that are awaited, and those that wait. */
import type { KubeObject } from "../../../kube/objects/object.ts";
import { type AwaitedWorkload, awaitedBy, awaitedKey, byAwaited, type Waiter } from "../api/annotations/wait-for.ts";
import { childRefs, profileOf, refText, refTextOf, type Workload, type WorkloadRef } from "../api/workload.ts";
import type { ObjectGetter, ObjectReader } from "./object-reader.ts";
import { kindOf, MigrationConfigMaps, waiterKinds } from "./watched.ts";

/** Reads the workloads that `refs` name. `self` is the waiter as `deployment/NAME`, and is used to find cycles. */
export function findAwaited(
  refs: readonly WorkloadRef[],
  namespace: string | undefined,
  self: string | undefined,
  reader: ObjectGetter,
): Promise<AwaitedWorkload[]> {
  const get = async (ref: WorkloadRef): Promise<Workload | undefined> =>
    reader.get(kindOf(ref), { namespace, name: ref.name });
  const seen = new Set<string>();
  /** The path from `ref` to `self`, if there is one. */
  const pathToSelf = async (ref: WorkloadRef, known?: Workload): Promise<string[] | undefined> => {
    const title = refText(ref);
    if (title === self) return [title];
    if (seen.has(title)) return undefined;
    seen.add(title);
    const workload = known ?? (await get(ref));
    for (const next of workload ? awaitedBy(workload.spec.template) : []) {
      const rest = await pathToSelf(next);
      if (rest !== undefined) return [title, ...rest];
    }
    return undefined;
  };
  return Promise.all(
    refs.map(async (ref) => {
      const workload = await get(ref);
      const children = workload && profileOf(workload) && childRefs(workload);
      const [record, state, cycle] = await Promise.all([
        children && reader.get(MigrationConfigMaps, children.record),
        children && reader.get(MigrationConfigMaps, children.state),
        workload && self !== undefined ? pathToSelf(ref, workload) : undefined,
      ]);
      return { ref, workload, record, state, cycle };
    }),
  );
}

export function findAwaitedBy(
  waiter: KubeObject,
  refs: readonly WorkloadRef[],
  reader: ObjectGetter,
): Promise<AwaitedWorkload[]> {
  return findAwaited(refs, waiter.metadata.namespace, refTextOf(waiter), reader);
}

/** The workloads that wait for this one, of the kinds that may be read. */
export async function findWaiters({ kind, metadata }: Workload, reader: ObjectReader): Promise<Waiter[]> {
  const { namespace, name } = metadata;
  const lists = await Promise.all(waiterKinds.map((each) => reader.list<Waiter>({ ...each, namespace })));
  const key = awaitedKey(namespace, { kind, name });
  return lists.flatMap((list) => list ?? []).filter((one) => byAwaited(one).includes(key));
}
