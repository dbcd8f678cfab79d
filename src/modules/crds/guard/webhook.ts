/** Refuses an update or a deletion of a CRD that would lose data. It reads, and never writes. */
import type { JsonObject } from "../../../formats/json.ts";
import { headBytes, messageOf } from "../../../formats/text.ts";
import { Deadline, orAbort } from "../../../kube/async/timing.ts";
import type { Client } from "../../../kube/client/client.ts";
import type { AdmissionRequest, AdmissionResponse, Webhook } from "../../../runtime/webhook/admission.ts";
import { type Crd, crdIn, resourceOf, servedOf } from "../api/crd.ts";
import { type Finding, isAtLeast, lossAnnotation } from "../api/finding.ts";
import { checkData } from "../check/data.ts";
import { diffCrd } from "../diff/diff.ts";
import { lossTokenOf, risksIn } from "../diff/loss-token.ts";
import { touchedText } from "../report/render.ts";

export interface GuardOptions {
  readonly groups: readonly string[];
  readonly mode: "enforce" | "warn";
}

interface Judgement {
  readonly objection?: string;
  readonly lesser?: readonly Finding[];
}

/** Inside the time that the runtime gives a review, whose end `failurePolicy: Ignore` would take for consent. */
const scanLimitMs = 7500;
const maxWarnings = 10;

export function guard({ groups, mode }: GuardOptions): Webhook {
  return {
    path: "/crd-guard",
    async review(request: AdmissionRequest, { client, signal, log }): Promise<AdmissionResponse> {
      const { operation, object, oldObject, subResource } = request;
      const group = (oldObject?.spec as JsonObject | undefined)?.group;
      if (!oldObject || subResource || !groups.includes(String(group))) return { allowed: true };
      const live = crdIn(oldObject, "the stored object");
      const deadline = new Deadline(
        signal,
        scanLimitMs,
        () => new Error(`its objects could not be read in ${scanLimitMs / 1000} s`),
      );
      const reader = client.with({ signal: deadline.signal });
      const judging = async (): Promise<Judgement> =>
        operation === "DELETE"
          ? judgeDeletion(reader, live)
          : judgeUpdate(reader, live, crdIn(object ?? {}, "the new object"), deadline.signal);
      const { objection, lesser = [] }: Judgement = await judging()
        .catch((error: unknown) => ({ objection: `${messageOf(error)}; see what it would do with keelson crd check` }))
        .finally(() => deadline.end());
      const warnings = lesser
        .filter(({ severity }) => isAtLeast(severity, "warn"))
        .slice(0, maxWarnings)
        .map(({ crd, version, path, message, rule }) =>
          headBytes(`${[crd, version, path].filter(Boolean).join(" ")}: ${message} [${rule}]`, 250),
        );
      if (objection === undefined) return { allowed: true, warnings };
      log.info({ crd: live.metadata.name, operation, mode, dryRun: request.dryRun }, "a change would lose data");
      const message = `${live.metadata.name}: ${objection}`;
      return mode === "warn"
        ? { allowed: true, warnings: [message, ...warnings] }
        : { allowed: false, code: 403, message, warnings };
    },
  };
}

async function judgeDeletion(client: Client, live: Crd): Promise<Judgement> {
  const { uid, annotations, deletionTimestamp } = live.metadata;
  if (deletionTimestamp !== undefined || annotations?.[lossAnnotation] === uid) return {};
  const leave = `To delete it all the same, first annotate it with ${lossAnnotation}=${uid}`;
  const [served] = servedOf(live);
  if (served === undefined) return { objection: `it serves no version, so its objects cannot be counted. ${leave}` };
  try {
    for await (const { items } of client.pages(resourceOf(live, served.name), { metadataOnly: true }))
      if (items.length > 0)
        return { objection: `deleting it would delete all its objects, such as ${items[0]?.metadata.name}. ${leave}` };
    return {};
  } catch (error) {
    return { objection: `its objects cannot be counted (${messageOf(error)}). ${leave}` };
  }
}

async function judgeUpdate(client: Client, live: Crd, next: Crd, signal: AbortSignal): Promise<Judgement> {
  const differences = diffCrd(live, next);
  const risks = risksIn(live, next, differences);
  const token = lossTokenOf(live, next, differences);
  if (next.metadata.annotations?.[lossAnnotation] === token) return { lesser: differences };
  const leave = `To go ahead all the same, annotate it with ${lossAnnotation}=${token}`;
  const unsure = (why: string): Judgement => ({
    objection: `this change can lose data, and ${why}. Run keelson crd check. ${leave}`,
  });
  const options = { lossesOnly: true, isInCluster: true, asksServer: true, signal, progress: (): void => undefined };
  const checked = await orAbort(checkData(client, live, next, differences, options), signal).catch(messageOf);
  if (typeof checked === "string") return unsure(checked);

  const { findings, unverified } = checked;
  const losses = findings.filter(({ severity }) => severity === "loss");
  if (losses.length > 0) {
    const paths = [...new Set(losses.map(({ path }) => path || "undeclared fields"))];
    const objects = losses
      .flatMap((one) => one.objects ?? [])
      .filter(({ effect, fails }) => effect === "pruned" || fails?.includes("read"));
    const more = objects.length > 5 ? `; and ${objects.length - 5} more` : "";
    const examples = `${objects.slice(0, 5).map(touchedText).join("; ")}${more}`;
    return {
      objection: `this change would erase ${paths.slice(0, 10).join(", ")} (${examples}). ${leave}`,
      lesser: findings.filter((one) => !losses.includes(one)),
    };
  }
  if (risks.length === 0) return { lesser: findings };
  // A webhook often starts after its CRD. That puts no data at stake, unless every write must pass it.
  const isUnavoidable = risks.some(({ rule }) => rule === "storage-changed" || rule === "version-removed");
  const doubt = unverified.find(({ rule }) => isUnavoidable || rule !== "webhook-unreachable");
  if (doubt) return unsure(`it cannot be checked (${[doubt.version, doubt.message].filter(Boolean).join(": ")})`);
  return {
    lesser: [
      ...findings,
      ...unverified.map((one) => ({ ...one, rule: "webhook-unreachable", severity: "warn" }) as const),
    ],
  };
}
