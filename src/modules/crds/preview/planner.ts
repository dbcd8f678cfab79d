/** The part of `keelson plan` that runs `crd check` on each CRD that changes. */
import { sameJson } from "../../../formats/json.ts";
import type { Client } from "../../../kube/client/client.ts";
import { keyOf } from "../../../kube/objects/object.ts";
import type { Ledger, Finding as PlanFinding, Write } from "../../../runtime/plan/ledger.ts";
import type { Planner } from "../../../runtime/plan/planner.ts";
import { Crd, manifestOf } from "../api/crd.ts";
import { type Finding, mergeReports, type Report, type Unverified } from "../api/finding.ts";
import { checkDefinition, checkUpdate } from "../check/update.ts";
import { describeFinding, detailLines } from "../report/render.ts";

const severities = { loss: "DataLoss", error: "Refused", warn: "Attention", info: "Change" } as const;
/** The plan has applied the manifest itself, and has reported what came of that. */
const reportedAlready: readonly Finding["rule"][] = ["server-refused", "manager-conflict", "crd-added"];

export function crdPlanner(): Planner {
  return {
    async assess(ledger): Promise<void> {
      for (const { before, after, last } of ledger.changesOf(Crd))
        if (before && after && !sameJson(before.spec, after.spec)) await check(ledger, after, last);
      // The guard refuses a CRD that would lose data, and the user needs to know which.
      for (const { object, finding } of ledger.refused)
        if (
          object.kind === Crd.kind &&
          !ledger.changesOf(Crd).some(({ last }) => last.entry.ref.name === object.metadata.name)
        )
          await check(ledger, object as unknown as Crd, finding);
    },
  };
}

async function check(ledger: Ledger, crd: Crd, cause: Write | PlanFinding): Promise<void> {
  const services = ledger
    .changesOf({ apiVersion: "v1", kind: "Service" })
    .flatMap(({ after }) => (after ? keyOf(after.metadata) : []));
  const report = await ledger.attempt(`the objects of CRD ${crd.metadata.name}`, ({ shared }) =>
    reportOn(shared.live.client, crd, services),
  );
  const add = (severity: PlanFinding["severity"], reason: string, one: Unverified & Partial<Finding>): void => {
    const object = { apiVersion: Crd.apiVersion, kind: Crd.kind, name: one.crd };
    ledger.findings.add({
      severity,
      reason,
      object,
      summary: describeFinding(one),
      details: detailLines(one, Infinity),
      cause,
    });
  };
  for (const one of report?.findings ?? [])
    if (!reportedAlready.includes(one.rule)) add(severities[one.severity], "CrdFinding", one);
  for (const one of report?.unverified ?? []) add("Unverified", "CrdUnverified", one);
}

async function reportOn(client: Client, crd: Crd, services: readonly string[]): Promise<Report> {
  const options = { services, progress: (): void => undefined };
  const plan = await checkDefinition(client, manifestOf(crd), options);
  // What the server says of the definition itself is known from the plan's own dry run.
  return mergeReports([
    await checkUpdate(client, { ...plan, ofDefinition: { findings: [], unverified: [] } }, options),
  ]);
}
