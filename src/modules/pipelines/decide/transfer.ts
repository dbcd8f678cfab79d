/** When a controller is renamed, the new one takes on the old one's claims, and the old one keeps only the rest. */
import type { Claim } from "./claim.ts";
import { idOf, idsOnTheWayTo, type Leaf } from "./leaves.ts";

/** `own` with what a removed controller had written and `produced` wants too. An Updater takes on the whole object. */
export function inherit(
  own: Claim | undefined,
  former: Claim,
  type: Claim["type"],
  produced: () => readonly Leaf[],
): Claim | undefined {
  if (type === "Updater" && former.type === "Updater")
    return own?.type === "Updater" ? { ...own, created: own.created || former.created } : former;
  const [wanted, taken] = [produced(), own?.leaves ?? []].map((all) => new Set(all.map(({ path }) => idOf(path))));
  const leaves = former.leaves.filter(({ path }) => wanted?.has(idOf(path)) && !taken?.has(idOf(path)));
  if (leaves.length === 0) return own;
  const inUse = idsOnTheWayTo(leaves);
  const defaults = former.defaults?.filter(({ path }) => inUse.has(idOf(path.slice(0, -1)))) ?? [];
  return {
    ...(own ?? { type: "Patcher", created: false, row: "" }),
    leaves: [...(own?.leaves ?? []), ...leaves],
    empties: [...(own?.empties ?? []), ...(former.empties ?? [])],
    defaults: [...(own?.defaults ?? []), ...defaults],
  };
}

/** What is left for a removed controller to retract. */
export function withoutInherited(claim: Claim, heirs: readonly Claim[]): Claim {
  if (claim.type === "Updater" && heirs.some(({ type }) => type === "Updater"))
    return { ...claim, created: false, leaves: [], defaults: undefined };
  const taken = new Set(
    heirs.flatMap(({ leaves, defaults = [] }) => [...leaves, ...defaults]).map(({ path }) => idOf(path)),
  );
  const isLeft = ({ path }: Claim["leaves"][number]): boolean => !taken.has(idOf(path));
  return { ...claim, leaves: claim.leaves.filter(isLeft), defaults: claim.defaults?.filter(isLeft) };
}
