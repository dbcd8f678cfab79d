/** Prints a report as text, data or Markdown. No format holds a value from an object. */
import { isList, stringifyJson } from "../../../formats/json.ts";
import { keyOf } from "../../../kube/objects/object.ts";
import { type AffectedObject, type Finding, type Report, severities, type Unverified } from "../api/finding.ts";

const maxObjects = 20;
const maxWitnessLength = 160;
const effects = {
  pruned: "is pruned",
  defaulted: "reads differently",
  invalid: "is invalid, so the object could not be created again",
  blocked: "blocks writes",
};

function summaryOf({ findings, unverified }: Report): Record<string, number> {
  const counted = findings.filter(({ ignored }) => !ignored);
  return {
    ...Object.fromEntries(
      severities.map((grade) => [grade, counted.filter(({ severity }) => severity === grade).length]),
    ),
    unverified: unverified.filter(({ ignored }) => !ignored).length,
    ignored: [...findings, ...unverified].filter(({ ignored }) => ignored).length,
  };
}

export function reportAsData(report: Report): object {
  const tokens = Object.values(report.lossTokens);
  return {
    findings: report.findings.map(
      ({ probe: _, rule, severity, crd, version, path, old = null, new: next = null, ...rest }) => ({
        ...{ rule, severity, crd, version, path, old, new: next },
        ...rest,
      }),
    ),
    unverified: report.unverified,
    summary: summaryOf(report),
    lossToken: tokens.length === 1 ? tokens[0] : null,
    lossTokens: report.lossTokens,
  };
}

export function reportAsText(report: Report): string {
  const line = (grade: string, one: Unverified): string => `${gradeOf(grade, one).padEnd(5)}  ${describeFinding(one)}`;
  return [
    ...report.findings.flatMap((one) => [
      line(one.severity, one),
      ...detailLines(one).map((text) => `         ${oneLine(text)}`),
    ]),
    ...report.unverified.map((one) => line("unverified", one)),
    ...tokenLines(report),
    totalOf(report),
  ].join("\n");
}

export function describeFinding(one: Unverified & Partial<Finding>): string {
  const where = [one.crd, one.version, one.path].filter(Boolean).join(" ");
  const rule = one.rule === undefined ? "" : ` [${one.rule}]`;
  return oneLine(`${where}: ${one.message}${rule}${countOf(one)}`);
}

export function reportAsMarkdown(report: Report): string {
  // HTML entities keep a name or a rule from becoming markup, a link or a mention.
  const text = (words: string): string =>
    oneLine(words).replace(/[^\p{L}\p{N} ,;=/'"-]/gu, (character) => `&#${character.codePointAt(0)};`);
  const row = (grade: string, one: Unverified & Partial<Finding>): string => {
    const details = [`${one.message}${countOf(one)}`, ...detailLines(one)].map(text).join("<br>");
    const cells = [
      text(gradeOf(grade, one)),
      text(one.crd),
      text(one.version),
      one.path && `<code>${text(one.path)}</code>`,
      one.rule ?? "",
      details,
    ];
    return `| ${cells.join(" | ")} |`;
  };
  const table = (rows: readonly string[]): string[] =>
    rows.length === 0
      ? []
      : ["", "| Severity | CRD | Version | Path | Rule | Change |", "|---|---|---|---|---|---|", ...rows];
  const of = (grade: string): string[] =>
    report.findings.filter(({ severity }) => severity === grade).map((one) => row(grade, one));
  const minor = table(of("info"));
  return [
    `**CRD changes: ${totalOf(report)}**`,
    ...table([...of("loss"), ...of("error"), ...report.unverified.map((one) => row("unverified", one)), ...of("warn")]),
    ...(minor.length > 0 ? ["", "<details><summary>Harmless changes</summary>", ...minor, "", "</details>"] : []),
    ...tokenLines(report).flatMap((line) => ["", text(line)]),
  ].join("\n");
}

function gradeOf(grade: string, { ignored }: Unverified): string {
  return ignored ? `${grade} (ignored)` : grade;
}

function oneLine(text: string): string {
  return text.replace(/\s*\n\s*/g, " ");
}

function countOf({ count }: Partial<Finding>): string {
  return count === undefined ? "" : ` (${count} ${count === 1 ? "object" : "objects"})`;
}

export function describeAffected({ effect, path, fails = [], within, unlessStored, ...ref }: AffectedObject): string {
  const subject = `${keyOf(ref)}: ${path || "the object"}`;
  if (unlessStored) return `${subject} ${unlessStored === "absent" ? "goes" : effects[effect]}, unless it was stored`;
  if (fails.includes("read")) return `${subject} makes the object unreadable, so that every list of its kind fails too`;
  const writes = {
    read: "reads",
    update: "every update (even of a label, or to remove a finalizer)",
    status: "status writes",
    edit: `any edit within ${within}`,
    apply: "server-side apply",
    create: "creating it again",
  };
  const which = effect === "blocked" && fails.length > 0 ? `: ${fails.map((one) => writes[one]).join(", ")}` : "";
  return `${subject} ${effects[effect]}${which}`;
}

export function detailLines(finding: Partial<Finding>, limit = maxObjects): string[] {
  return [...witnessLines(finding), ...objectLines(finding, limit)];
}

function witnessLines({ rule, witness }: Partial<Finding>): string[] {
  if (witness === undefined) return [];
  // Invisible and control characters are escaped as in JSON.
  const json = stringifyJson(witness).replace(
    /[^ -~]/g,
    (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`,
  );
  const size =
    typeof witness === "string"
      ? `${[...witness].length} characters`
      : `${Object.keys(witness ?? {}).length} ${isList(witness) ? "items" : "keys"}`;
  const shown =
    json.length <= maxWitnessLength
      ? json
      : `${json.slice(0, maxWitnessLength / 2)}... (${size}; -o json has it whole)`;
  return [`witness: ${shown}${rule === "required-added" ? " as its parent" : ""}`];
}

function objectLines({ objects = [] }: Partial<Finding>, limit: number): string[] {
  const more = objects.length - limit;
  return [
    ...objects.slice(0, limit).map(describeAffected),
    ...(more > 0 ? [`and ${more} more; -o json lists all`] : []),
  ];
}

function tokenLines({ findings, lossTokens }: Report): string[] {
  return Object.entries(lossTokens)
    .filter(([name]) => findings.some(({ crd, severity }) => crd === name && severity === "loss"))
    .map(([name, token]) => `Loss token of ${name}: ${token}`);
}

function totalOf(report: Report): string {
  const parts = Object.entries(summaryOf(report)).flatMap(([grade, count]) => (count > 0 ? [`${count} ${grade}`] : []));
  return parts.join(", ") || "No changes";
}
