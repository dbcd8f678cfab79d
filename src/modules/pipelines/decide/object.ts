/** The decision for one native object: from what was observed and what its rows want, to one plan. */

import { valueAt } from "../../../formats/field-path.ts";
import { type JsonObject, sameJson } from "../../../formats/json.ts";
import type { LiveObject } from "../api/objects.ts";
import { type Digest, hasOwnValue, type Ownership } from "../api/ownership.ts";
import { type OwnershipAnnotation, readAnnotations } from "../api/ownership-annotation.ts";
import { fromFormat1 } from "./convert-v1.ts";
import { pathId, splitFields } from "./fields/split.ts";
import { type Plan, type PlanInput, planTarget, type Rules } from "./plan.ts";
import { isProtected, type Retention, staysAsOrphan } from "./retention.ts";
import { withCreationChanges } from "./server-changes.ts";
import { type NewOwner, transferOwnership, withoutTransferred } from "./transfer-ownership.ts";

/** Ownership as read from an annotation, with the version of its format. */
export interface StoredOwnership extends Ownership {
  readonly version: OwnershipAnnotation["version"];
}

/** What was read of one native object. */
export interface Observed {
  readonly live: LiveObject | undefined;
  readonly ownership: StoredOwnership | undefined;
  /** What the Operator's removed controllers own here. For a removed controller, what the present ones own. */
  readonly relatedOwners: readonly StoredOwnership[];
  /** The controller created the object, but the reply was lost, so the server's defaults were never recorded. */
  readonly missedReply?: boolean;
}

/** What the controller wants of the object. */
export interface Intent extends Pick<PlanInput, "wanted" | "seen" | "mayCreate" | "keepsStaleFields"> {
  readonly retention: Retention;
  /** The revision of the pipelines that `wanted` is known to come from. */
  readonly revision: string | undefined;
  /** The digest function of annotations in format 1. */
  readonly formerDigest: Digest;
}

export function decideObject(
  { live, ownership: own, relatedOwners, missedReply }: Observed,
  intent: Intent,
  rules: Rules,
): Plan {
  const { wanted, retention, revision, formerDigest } = intent;
  const current = (one: StoredOwnership): Ownership =>
    one.version === 1 && live ? fromFormat1(one, live, wanted, rules, formerDigest) : one;
  const newOwner: NewOwner = {
    type: rules.type,
    produced: () => splitFields(wanted ?? {}, rules),
    hasOwnValue: (field) => hasOwnValue(field, valueAt(live, field.path), rules.digest),
  };
  let ownership = own && current(own);
  if (wanted === undefined) {
    if (live === undefined || ownership === undefined) return { do: "nothing" };
    const left =
      retention.controller === "present"
        ? ownership
        : withoutTransferred(ownership, relatedOwners.map(current), newOwner.hasOwnValue);
    return planRetraction(live, left, retention, rules);
  }
  if (missedReply && live && ownership) ownership = withCreationChanges(ownership, wanted, live, rules);
  for (const former of relatedOwners) ownership = transferOwnership(ownership, current(former), newOwner);
  const plan = planTarget({ ...intent, live, ownership }, rules);
  if (!("ownership" in plan) || plan.ownership?.type !== "Updater") return plan;
  return {
    ...plan,
    ownership: { ...plan.ownership, revision: revision ?? ownership?.revision, retain: retention.retain },
  };
}

function planRetraction(live: LiveObject, ownership: Ownership, retention: Retention, rules: Rules): Plan {
  const plan = planTarget({ live, ownership, wanted: undefined }, rules);
  const changesNothing = plan.do === "keep" && sameJson(plan.object, live);
  if (changesNothing || live.metadata.deletionTimestamp !== undefined || !staysAsOrphan(ownership, retention))
    return plan;
  // No write is needed: an annotation whose controller is not in the spec already means an orphan.
  if (retention.controller === "removed" && !retention.deletes) return { do: "nothing", isOrphan: true };
  // Remove our finalizers from a retained object, so that a user can still delete it.
  const object: JsonObject = plan.do === "delete" && isProtected(ownership, retention) ? plan.object : live;
  return { do: "keep", object, ownership: { ...ownership, orphaned: true } };
}

/**
 * Refuses a plan that would newly overwrite a field that another running controller owns. That controller's value would
 * otherwise be saved as the field's original value.
 */
export function refuseConflict(
  plan: Plan,
  { live, ownership }: Observed,
  isOtherRunning: (ownerKey: string) => boolean,
): Plan {
  const overwritten = plan.do === "keep" ? plan.ownership?.fields.filter(({ original }) => original !== undefined) : [];
  if (live === undefined || !overwritten?.length) return plan;
  const others = readAnnotations(live).filter(({ key, annotation }) => isOtherRunning(key) && !annotation.orphaned);
  if (others.length === 0) return plan;
  const theirs = new Set(others.flatMap(({ annotation }) => annotation.leaves.map(([path]) => pathId(path))));
  const ours = new Set(ownership?.fields.map(({ path }) => pathId(path)));
  const conflict = overwritten.find(({ path }) => theirs.has(pathId(path)) && !ours.has(pathId(path)));
  return conflict === undefined ? plan : { do: "refuse", contested: conflict.path };
}
