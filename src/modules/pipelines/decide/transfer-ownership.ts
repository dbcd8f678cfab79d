/** When a controller is renamed, the new one takes on the old one's claims, and the old one keeps only the rest. */
import type { Claim, ClaimedLeaf } from "../api/ownership.ts";
import { idOf, idsOnTheWayTo, isItem, type Leaf } from "./fields/split.ts";

export interface Heir {
  readonly type: Claim["type"];
  readonly produced: () => readonly Leaf[];
  /** Whether the live object has the leaf's value. */
  readonly holds: (leaf: ClaimedLeaf) => boolean;
}

/**
 * `own` with what a removed controller had written and the heir's row wants too. An Updater takes on all of an Updater's.
 * A name may come back, so `own` can be the older of the two.
 */
export function inherit(own: Claim | undefined, former: Claim, { type, produced, holds }: Heir): Claim | undefined {
  const takesAll = type === "Updater" && former.type === "Updater";
  if (takesAll && own?.type !== "Updater") return former;
  const wanted = takesAll ? undefined : new Set(produced().map(({ path }) => idOf(path)));
  const leaves = new Map(own?.leaves.map((leaf) => [idOf(leaf.path), leaf]));
  const inherited = former.leaves.filter((leaf) => {
    const known = leaves.get(idOf(leaf.path));
    return wanted?.has(idOf(leaf.path)) !== false && (known === undefined || (holds(leaf) && !holds(known)));
  });
  const created = own?.created === true || (takesAll && former.created);
  if (inherited.length === 0) return own && { ...own, created };
  for (const leaf of inherited) leaves.set(idOf(leaf.path), leaf);
  const inUse = idsOnTheWayTo(inherited);
  const defaults = former.defaults?.filter(({ path }) => inUse.has(idOf(path.slice(0, -1)))) ?? [];
  return {
    ...(own ?? { type: "Patcher", row: "" }),
    created,
    leaves: [...leaves.values()],
    empties: [...(own?.empties ?? []), ...(former.empties ?? [])],
    defaults: [...new Map([...(own?.defaults ?? []), ...defaults].map((leaf) => [idOf(leaf.path), leaf])).values()],
  };
}

/** What is left for a removed controller to retract. A value that only its own claim accounts for is not inherited. */
export function withoutInherited(claim: Claim, heirs: readonly Claim[], holds: Heir["holds"]): Claim {
  const theirs = heirs.flatMap(({ leaves, defaults = [] }) => [...leaves, ...defaults]);
  const taken = new Set(theirs.filter((leaf) => isItem(leaf) || holds(leaf)).map(({ path }) => idOf(path)));
  const isLeft = ({ path }: ClaimedLeaf): boolean => !taken.has(idOf(path));
  const named = new Set(theirs.map(({ path }) => idOf(path)));
  return {
    ...claim,
    created: claim.created && !heirs.some(({ type }) => type === "Updater"),
    leaves: claim.leaves.filter((leaf) => isLeft(leaf) && (!named.has(idOf(leaf.path)) || holds(leaf))),
    defaults: claim.defaults?.filter(isLeft),
  };
}
