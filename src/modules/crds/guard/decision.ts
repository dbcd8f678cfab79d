/** What the guard answers, given what it has read. */

import { headBytes } from "../../../formats/text.ts";
import type { AdmissionResponse } from "../../../runtime/webhook/admission.ts";
import { lossAnnotation } from "../api/annotations.ts";
import type { Crd } from "../api/crd.ts";
import { type CheckResult, type Finding, isAtLeast } from "../api/finding.ts";
import { describeAffected } from "../report/render.ts";

export interface Decision {
  /** Why the change is refused. */
  readonly objection?: string;
  /** The findings that are no reason to refuse it. */
  readonly warnings?: readonly Finding[];
}

const maxWarnings = 10;

export function isDeletionAllowed({ metadata: { uid, annotations, deletionTimestamp } }: Crd): boolean {
  return deletionTimestamp !== undefined || annotations?.[lossAnnotation] === uid;
}

export function refuseDeletion({ metadata }: Crd, why: string): Decision {
  return { objection: `${why}. To delete it all the same, first annotate it with ${lossAnnotation}=${metadata.uid}` };
}

/** `checked` is the result of checking the objects, or the message of its failure. */
export function decideUpdate(checked: CheckResult | string, risks: readonly Finding[], token: string): Decision {
  const override = `To go ahead all the same, annotate it with ${lossAnnotation}=${token}`;
  const refuseUnchecked = (why: string): Decision => ({
    objection: `this change can lose data, and ${why}. Run keelson crd check. ${override}`,
  });
  if (typeof checked === "string") return refuseUnchecked(checked);

  const { findings, unverified } = checked;
  const losses = findings.filter(({ severity }) => severity === "loss");
  if (losses.length > 0)
    return {
      objection: `this change would erase ${describeLosses(losses)}. ${override}`,
      warnings: findings.filter((one) => !losses.includes(one)),
    };
  if (risks.length === 0) return { warnings: findings };

  // A webhook often starts after its CRD. That puts no data at risk, unless every write must go through it.
  const needsWebhook = risks.some(({ rule }) => rule === "storage-changed" || rule === "version-removed");
  const blocker = unverified.find(({ rule }) => needsWebhook || rule !== "webhook-unreachable");
  if (blocker)
    return refuseUnchecked(`it cannot be checked (${[blocker.version, blocker.message].filter(Boolean).join(": ")})`);
  const unreachable = unverified.map((one): Finding => ({ ...one, rule: "webhook-unreachable", severity: "warn" }));
  return { warnings: [...findings, ...unreachable] };
}

function describeLosses(losses: readonly Finding[]): string {
  const paths = [...new Set(losses.map(({ path }) => path || "undeclared fields"))];
  const objects = losses
    .flatMap((one) => one.objects ?? [])
    .filter(({ effect, fails }) => effect === "pruned" || fails?.includes("read"));
  const more = objects.length > 5 ? `; and ${objects.length - 5} more` : "";
  return `${paths.slice(0, 10).join(", ")} (${objects.slice(0, 5).map(describeAffected).join("; ")}${more})`;
}

export function admissionVerdict(live: Crd, decision: Decision, mode: "enforce" | "warn"): AdmissionResponse {
  const warnings = (decision.warnings ?? [])
    .filter(({ severity }) => isAtLeast(severity, "warn"))
    .slice(0, maxWarnings)
    .map(({ crd, version, path, message, rule }) =>
      headBytes(`${[crd, version, path].filter(Boolean).join(" ")}: ${message} [${rule}]`, 250),
    );
  if (decision.objection === undefined) return { allowed: true, warnings };
  const message = `${live.metadata.name}: ${decision.objection}`;
  return mode === "warn"
    ? { allowed: true, warnings: [message, ...warnings] }
    : { allowed: false, code: 403, message, warnings };
}
