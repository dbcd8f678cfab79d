/** Stops controllers that keep creating objects from each other's. Each created object lists those that it descends from. */
import { hashText } from "../../../formats/hash.ts";
import { type KubeObject, keyOf } from "../../../kube/objects/object.ts";
import { marksOn } from "../api/ownership-annotation.ts";

/** How often a controller may appear among the ancestors of what it creates, and how many objects may go round twice. */
const [maxRounds, maxObjectsInCycle] = [4, 100];

type Named = Pick<KubeObject, "kind"> & { readonly metadata: Parameters<typeof keyOf>[0] };

function idOf(markKey: string, { kind, metadata }: Named): string {
  return `${hashText(markKey, 6)}.${hashText(`${kind} ${keyOf(metadata)}`, 6)}`;
}

function roundsOf(ancestors: readonly string[] | undefined, markKey: string): number {
  if (ancestors === undefined) return 0;
  const prefix = `${hashText(markKey, 6)}.`;
  return ancestors.filter((id) => id.startsWith(prefix)).length;
}

/** The line, of those of its sources, in which this controller appears most often. */
export function ancestorsOf(object: Named, markKey: string, sources: Iterable<KubeObject>): string[] | undefined {
  let best: string[] | undefined;
  for (const source of sources) {
    for (const { key, mark } of marksOn(source).filter((one) => one.mark.created)) {
      const whole = [...(mark.ancestors ?? []), idOf(key, source)];
      // An object that is made again does not descend from itself.
      const self = whole.indexOf(idOf(markKey, object));
      const line = self < 0 ? whole : whole.slice(0, self);
      if ((roundsOf(line, markKey) - roundsOf(best, markKey) || line.length - (best?.length ?? 0)) > 0) best = line;
    }
  }
  return best;
}

export function isInCycle(ancestors: readonly string[] | undefined, markKey: string): boolean {
  return roundsOf(ancestors, markKey) > 1;
}

export function isRunaway(ancestors: readonly string[] | undefined, markKey: string, objectsInCycle: number): boolean {
  return (
    roundsOf(ancestors, markKey) > maxRounds || (isInCycle(ancestors, markKey) && objectsInCycle >= maxObjectsInCycle)
  );
}

/**
 * The names of the objects of `kind` that may have made `source`. A pod names only its ReplicaSet or its Job, and those
 * are named after their own Deployment or CronJob, with a suffix.
 */
export function possibleOwners({ metadata }: KubeObject, kind: string): string[] {
  return (metadata.ownerReferences ?? []).map((owner) =>
    owner.kind === kind ? owner.name : owner.name.replace(/-[^-]*$/, ""),
  );
}
