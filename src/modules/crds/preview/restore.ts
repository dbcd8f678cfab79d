/** What `keelson crd restore --dry-run` has in place of carrying the plan out. */
import type { RestoredState } from "../check/restore/comparison.ts";
import { differingPaths, predictedObject } from "../decide/restore/differences.ts";
import { type RestorePlan, restoredItems } from "../decide/restore/plan.ts";

/** What carrying out a restore plan would leave. An object that the plan writes in full is expected to be as saved. */
export function predictRestoredState(plan: RestorePlan, addsFields: boolean): RestoredState {
  const objects = restoredItems(plan).map((item) => {
    const now = predictedObject(item, addsFields);
    return { item, now, ownerUids: [], paths: item.action === "keep" ? differingPaths(item, now, []) : [] };
  });
  return { objects, absentCrds: plan.targets.filter(({ live }) => live === undefined) };
}
