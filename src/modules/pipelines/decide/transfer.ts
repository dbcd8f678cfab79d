/** A controller that has been removed leaves to its Operator's other controllers what they have taken over. */

import { claimOn, marked, markText } from "../api/ownership.ts";
import type { Stored } from "../cluster.ts";
import type { Claim } from "./plan.ts";

/** What is left for the old controller to retract, and the object with a new Updater as its creator. */
export function bequeath(live: Stored, claim: Claim, heirs: readonly string[]): { claim: Claim; object: Stored } {
  let [left, object] = [claim, live];
  for (const key of heirs) {
    const theirs = claimOn(live, key);
    if (theirs === undefined) continue;
    const taken = new Set(theirs.leaves.map(({ path }) => JSON.stringify(path)));
    const inherits = left.created && theirs.type === "Updater";
    if (inherits) object = marked(object, key, markText(live, { ...theirs, created: true })) as Stored;
    const leaves = left.leaves.filter(({ path }) => !taken.has(JSON.stringify(path)));
    left = { ...left, leaves, created: left.created && !inherits };
  }
  return { claim: left, object };
}
