/** Detects controllers that keep creating objects from each other's objects, by recording each object's ancestors. */

import { hashText } from "../../../formats/hash.ts";
import { type KubeObject, keyOf, type ObjectRef } from "../../../kube/objects/object.ts";
import { readAnnotations } from "../api/ownership-annotation.ts";
import type { Plan } from "./plan.ts";

/** How often a controller may appear among an object's ancestors, and how many objects may have it there twice. */
const [maxRounds, maxObjectsInCycle] = [4, 100];

type Named = Pick<KubeObject, "kind"> & { readonly metadata: ObjectRef };

function ancestorId(ownerKey: string, { kind, metadata }: Named): string {
  return `${hashText(ownerKey, 6)}.${hashText(`${kind} ${keyOf(metadata)}`, 6)}`;
}

function roundsOf(ancestors: readonly string[] | undefined, ownerKey: string): number {
  if (ancestors === undefined) return 0;
  const prefix = `${hashText(ownerKey, 6)}.`;
  return ancestors.filter((id) => id.startsWith(prefix)).length;
}

/** Records the new object's ancestors: of the chains of its sources, the one in which this controller appears most. */
export function withAncestors(
  plan: Plan & { do: "create" },
  object: Named,
  ownerKey: string,
  sources: Iterable<KubeObject>,
): Plan {
  let best: string[] | undefined;
  for (const source of sources) {
    for (const { key, annotation } of readAnnotations(source).filter((one) => one.annotation.created)) {
      const whole = [...(annotation.ancestors ?? []), ancestorId(key, source)];
      // An object that is made again does not descend from itself.
      const self = whole.indexOf(ancestorId(ownerKey, object));
      const line = self < 0 ? whole : whole.slice(0, self);
      if ((roundsOf(line, ownerKey) - roundsOf(best, ownerKey) || line.length - (best?.length ?? 0)) > 0) best = line;
    }
  }
  return { ...plan, ownership: { ...plan.ownership, ancestors: best } };
}

export function isInCycle(ancestors: readonly string[] | undefined, ownerKey: string): boolean {
  return roundsOf(ancestors, ownerKey) > 1;
}

export function isRunaway(ancestors: readonly string[] | undefined, ownerKey: string, objectsInCycle: number): boolean {
  return (
    roundsOf(ancestors, ownerKey) > maxRounds || (isInCycle(ancestors, ownerKey) && objectsInCycle >= maxObjectsInCycle)
  );
}

/**
 * The objects of `kind` that may have made `source`. A pod names only its ReplicaSet or its Job, and those are named
 * after their own Deployment or CronJob, with a suffix.
 */
export function possibleOwners({ metadata }: KubeObject, kind: string): ObjectRef[] {
  return (metadata.ownerReferences ?? []).map((owner) => ({
    namespace: metadata.namespace,
    name: owner.kind === kind ? owner.name : owner.name.replace(/-[^-]*$/, ""),
  }));
}
