/** The one decision about a native object: from what was read of it, and what its rows want, to one step. */

import { valueAt } from "../../../formats/field-path.ts";
import { type JsonObject, sameJson } from "../../../formats/json.ts";
import type { LiveObject } from "../api/objects.ts";
import { type Digest, holds, type Ownership } from "../api/ownership.ts";
import { type OwnershipAnnotation, readAnnotations } from "../api/ownership-annotation.ts";
import { fromFormat1 } from "./convert-v1.ts";
import { idOf, splitFields } from "./fields/split.ts";
import { type Plan, type PlanInput, planTarget, type Rules } from "./plan.ts";
import { isProtected, type Retention, staysAsOrphan } from "./retention.ts";
import { withCreationChanges } from "./server-changes.ts";
import { type NewOwner, transferOwnership, withoutTransferred } from "./transfer-ownership.ts";

export interface StoredOwnership extends Ownership {
  readonly version: OwnershipAnnotation["version"];
}

export interface Observed {
  readonly live: LiveObject | undefined;
  readonly ownership: StoredOwnership | undefined;
  /** Those of the Operator's removed controllers; or, for one of these, those of its present ones. */
  readonly relatedOwners: readonly StoredOwnership[];
  /** The controller created the object, and never noted what the server made of it. */
  readonly missedReply?: boolean;
}

export interface Intent extends Pick<PlanInput, "wanted" | "seen" | "mayCreate" | "keepsStaleFields"> {
  readonly retention: Retention;
  /** Of the pipelines that `wanted` is known to come from. */
  readonly revision: string | undefined;
  /** What keyed the digests of annotations in format 1. */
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
    holds: (field) => holds(field, valueAt(live, field.path), rules.digest),
  };
  let ownership = own && current(own);
  if (wanted === undefined) {
    if (live === undefined || ownership === undefined) return { do: "nothing" };
    const left =
      retention.controller === "present"
        ? ownership
        : withoutTransferred(ownership, relatedOwners.map(current), newOwner.holds);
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
  // That its controller is not in the spec says that it is an orphan.
  if (retention.controller === "removed" && !retention.deletes) return { do: "nothing", isOrphan: true };
  // Whoever deletes a protected object by hand must not be held up by our finalizers.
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
  const theirs = new Set(others.flatMap(({ annotation }) => annotation.leaves.map(([path]) => idOf(path))));
  const ours = new Set(ownership?.fields.map(({ path }) => idOf(path)));
  const conflict = overwritten.find(({ path }) => theirs.has(idOf(path)) && !ours.has(idOf(path)));
  return conflict === undefined ? plan : { do: "refuse", contested: conflict.path };
}
