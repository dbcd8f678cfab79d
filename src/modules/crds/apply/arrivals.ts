/** The objects that were written while `apply` ran, and so may be in neither its check nor its backup. */
import type { JsonObject } from "../../../formats/json.ts";
import type { Client } from "../../../kube/client.ts";
import { type KubeObject, keyOf } from "../../../kube/objects.ts";
import { addBack } from "../backup/add-back.ts";
import { amend } from "../backup/amend.ts";
import type { Backup } from "../backup/format.ts";
import type { Plan } from "../check/check.ts";
import { checkData, type DataOptions } from "../check/data.ts";
import { type LiveCrd, schemaOf, servedOf } from "../crd.ts";
import { type Finding, type Report, severities } from "../finding.ts";
import type { ObjectWatch } from "../object-watch.ts";

/** Has only the findings that touch one of them. */
export async function checkArrivals(
  client: Client,
  { live, next, differences }: Plan,
  watch: ObjectWatch,
  options: DataOptions,
): Promise<Report> {
  const hasArrivals = live !== undefined && servedOf(live).some(({ name }) => watch.statesIn(name).length > 0);
  const list = async function* (version: string): AsyncGenerator<{ items: KubeObject[]; first: boolean }> {
    yield { items: watch.statesIn(version).flat(), first: true };
  };
  const { findings = [], unverified = [] } = hasArrivals
    ? await checkData(client, live, next, differences, options, list)
    : {};
  const unwatched = [...watch.failures].map(([version, why]) => ({
    ...{ crd: next.metadata.name, version, path: "" },
    message: `cannot be watched, so what is written during the update is neither checked nor saved: ${why}`,
  }));
  return {
    findings: findings.filter(({ objects }) => objects?.length),
    unverified: [...unverified, ...unwatched],
    lossTokens: {},
  };
}

/** Saves those that lose a value. A write under the new schema may have erased it already, so all states count. */
export async function saveArrivals(backup: Backup, live: LiveCrd, watch: ObjectWatch, late: Report): Promise<Backup> {
  const keys = new Set(late.findings.flatMap(({ objects = [] }) => objects.map(keyOf)));
  const saved = backup.index.crds.find(({ name }) => name === live.metadata.name)?.objects ?? [];
  let amended = backup;
  for (const version of servedOf(live).filter(({ name }) => saved.some((part) => part.version === name))) {
    const objects = watch
      .statesIn(version.name)
      .filter(([state]) => state && keys.has(keyOf(state.metadata)))
      .map((states) =>
        (states as unknown as JsonObject[]).reduceRight(
          (later, state) => addBack(later, state, schemaOf(version)).value,
        ),
      );
    amended = await amend(amended, live.metadata.name, version.name, objects as unknown as KubeObject[]);
  }
  return amended;
}

/** `report` with what `late` adds to it. A finding that both have stands once, with the objects of both. */
export function withLate(report: Report, late: Report): Report {
  const idOf = ({
    crd,
    version,
    path,
    rule,
    message,
  }: Pick<Finding, "crd" | "version" | "path" | "message"> & { rule?: string }): string =>
    JSON.stringify([crd, version, path, rule, message]);
  const lateById = new Map(late.findings.map((one) => [idOf(one), one]));
  const findings = report.findings.map((finding): Finding => {
    const twin = lateById.get(idOf(finding));
    if (twin === undefined) return finding;
    lateById.delete(idOf(finding));
    const all = [...(finding.objects ?? []), ...(twin.objects ?? [])];
    const objects = [...new Map(all.map((one) => [`${keyOf(one)} ${one.path} ${one.effect}`, one])).values()];
    const severity = severities.find((grade) => grade === finding.severity || grade === twin.severity) ?? "loss";
    return { ...finding, severity, objects, count: new Set(objects.map(keyOf)).size };
  });
  const unverified = new Map([...report.unverified, ...late.unverified].map((one) => [idOf(one), one]));
  return { ...report, findings: [...findings, ...lateById.values()], unverified: [...unverified.values()] };
}
