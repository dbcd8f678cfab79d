/** The one decision about a native object: from what was read of it, and what its rows want, to one step. */

import { type Path, valueAt } from "../../../formats/field-path.ts";
import { type JsonObject, sameJson } from "../../../formats/json.ts";
import { type Claim, type Digest, holds } from "../api/ownership.ts";
import type { Mark } from "../api/ownership-annotation.ts";
import type { Stored } from "../cluster/cluster.ts";
import { fromFormat1 } from "./convert-v1.ts";
import { idOf, leavesOf } from "./fields/split.ts";
import { type Plan, planTarget, type Rules, type Situation } from "./plan.ts";
import { isKept, isProtected, type Retention } from "./retention.ts";
import { asCreated } from "./server-changes.ts";
import { type Heir, inherit, withoutInherited } from "./transfer-ownership.ts";

export interface StoredClaim extends Claim {
  readonly version: Mark["version"];
}

export interface Observed {
  readonly live: Stored | undefined;
  readonly claim: StoredClaim | undefined;
  /** Those of the Operator's removed controllers; or, for one of these, those of its present ones. */
  readonly relatives: readonly StoredClaim[];
  /** The controller created the object, and never noted what the server made of it. */
  readonly missedReply?: boolean;
}

export interface Intent extends Pick<Situation, "wanted" | "seen" | "mayCreate" | "sparesLeaves"> {
  readonly retention: Retention;
  /** Of the pipelines that `wanted` is known to come from. */
  readonly revision: string | undefined;
  /** What keyed the digests of annotations in format 1. */
  readonly formerDigest: Digest;
}

export function decideObject(
  { live, claim: own, relatives, missedReply }: Observed,
  intent: Intent,
  rules: Rules,
): Plan {
  const { wanted, retention, revision, formerDigest } = intent;
  const current = (one: StoredClaim): Claim =>
    one.version === 1 && live ? fromFormat1(one, live, wanted, rules, formerDigest) : one;
  const heir: Heir = {
    type: rules.type,
    produced: () => leavesOf(wanted ?? {}, rules),
    holds: (leaf) => holds(leaf, valueAt(live, leaf.path), rules.digest),
  };
  let claim = own && current(own);
  if (wanted === undefined) {
    if (live === undefined || claim === undefined) return { do: "nothing" };
    const left =
      retention.controller === "present" ? claim : withoutInherited(claim, relatives.map(current), heir.holds);
    return planRetraction(live, left, retention, rules);
  }
  if (missedReply && live && claim) claim = asCreated(claim, wanted, live, rules);
  for (const former of relatives) claim = inherit(claim, current(former), heir);
  const plan = planTarget({ ...intent, live, claim }, rules);
  if (!("claim" in plan) || plan.claim?.type !== "Updater") return plan;
  return { ...plan, claim: { ...plan.claim, revision: revision ?? claim?.revision, retain: retention.retain } };
}

function planRetraction(live: Stored, claim: Claim, retention: Retention, rules: Rules): Plan {
  const plan = planTarget({ live, claim, wanted: undefined }, rules);
  const changesNothing = plan.do === "keep" && sameJson(plan.object, live);
  if (changesNothing || live.metadata.deletionTimestamp !== undefined || !isKept(claim, retention)) return plan;
  // That its controller is not in the spec says that it is an orphan.
  if (retention.controller === "removed" && !retention.deletes) return { do: "nothing", isOrphan: true };
  // Whoever deletes a protected object by hand must not be held up by our finalizers.
  const object: JsonObject = plan.do === "delete" && isProtected(claim, retention) ? plan.object : live;
  return { do: "keep", object, claim: { ...claim, orphaned: true } };
}

/** A field that `next` would newly overwrite, and that another controller holds. Its value would be saved as the original. */
export function fieldOfRival(next: Claim, before: Claim | undefined, rivals: readonly Mark[]): Path | undefined {
  if (rivals.length === 0) return undefined;
  const theirs = new Set(
    rivals.flatMap(({ leaves, orphaned }) => (orphaned ? [] : leaves.map(([path]) => idOf(path)))),
  );
  const ours = new Set(before?.leaves.map(({ path }) => idOf(path)));
  return next.leaves.find(
    ({ path, original }) => original !== undefined && theirs.has(idOf(path)) && !ours.has(idOf(path)),
  )?.path;
}
