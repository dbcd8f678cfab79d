/** Compares two CRD definitions. It reads no objects. */
import { sameJson, stringifyJson } from "../../../formats/json.ts";
import { type Change, change } from "../api/change.ts";
import { type Crd, hasWebhook, webhookAddressOf, webhookOf } from "../api/crd.ts";
import type { Finding, Report } from "../api/finding.ts";
import { withProofs } from "../proof/with-proofs.ts";
import { dataLossRisks, lossTokenOf } from "./loss-token.ts";
import { diffVersions } from "./versions.ts";

/** What fits in the annotation that a client-side apply keeps. */
const maxBytes = 262_144;

/** Pairs CRDs by name. With `isPartial`, one that only `olds` has is not taken for removed. */
export async function diffAll(olds: readonly Crd[], nexts: readonly Crd[], isPartial: boolean): Promise<Report> {
  const byName = new Map(olds.map((crd) => [crd.metadata.name, crd]));
  const kept = new Set(nexts.map(({ metadata }) => metadata.name));
  const removed = isPartial ? [] : [...byName.keys()].filter((name) => !kept.has(name));
  const lossTokens: Record<string, string> = {};
  const changes = nexts.map((next) => {
    const old = byName.get(next.metadata.name);
    const found = diffCrd(old, next);
    if (old && dataLossRisks(old, next, found).length > 0)
      lossTokens[next.metadata.name] = lossTokenOf(old, next, found);
    return withProofs(found, old, next);
  });
  const findings = [
    ...(await Promise.all(changes)).flat(),
    ...removed.map((crd) => ({ ...change("crd-removed", "deleting it deletes all its objects"), crd, version: "" })),
  ];
  return { findings, unverified: [], lossTokens };
}

export function diffCrd(old: Crd | undefined, next: Crd): Finding[] {
  const isLarge = (crd: Crd | undefined): boolean =>
    crd !== undefined && Buffer.byteLength(stringifyJson(crd.spec)) > maxBytes;
  const whole = [
    ...(old ? [...diffNames(old, next), ...diffConversion(old, next)] : [change("crd-added", "is new")]),
    ...(isLarge(next) && !isLarge(old)
      ? [change("too-large", `is over ${maxBytes} bytes, so it needs server-side apply`)]
      : []),
  ];
  return [...whole.map((one) => ({ ...one, version: "" })), ...(old ? diffVersions(old, next) : [])].map((one) => ({
    ...one,
    crd: next.metadata.name,
  }));
}

function diffNames({ spec: old }: Crd, { spec: next }: Crd): Change[] {
  const identity = ({ scope, names }: Crd["spec"]): Record<string, string> => ({
    scope,
    kind: names.kind,
    listKind: names.listKind || `${names.kind}List`,
  });
  const aliases = ({ names }: Crd["spec"]): string[] => [
    `singular name ${names.singular || names.kind.toLowerCase()}`,
    ...(names.shortNames ?? []).map((name) => `short name ${name}`),
    ...(names.categories ?? []).map((name) => `category ${name}`),
  ];
  const [from, to, had, has] = [identity(old), identity(next), aliases(old), aliases(next)];
  return [
    ...Object.keys(from)
      .filter((key) => from[key] !== to[key] && (key !== "listKind" || from.kind === to.kind))
      .map((key) =>
        change("identity-changed", `${key} goes from ${from[key]} to ${to[key]}`, { old: from[key], new: to[key] }),
      ),
    ...had.filter((one) => !has.includes(one)).map((one) => change("name-removed", `the ${one} goes`)),
    ...has.filter((one) => !had.includes(one)).map((one) => change("cosmetic", `the ${one} is new`)),
  ];
}

/** The CA bundle does not count, as it is usually injected. */
function diffConversion(old: Crd, next: Crd): Change[] {
  const conversionOf = (crd: Crd): unknown => [
    hasWebhook(crd),
    webhookAddressOf(crd),
    webhookOf(crd)?.conversionReviewVersions,
  ];
  if (sameJson(conversionOf(old), conversionOf(next))) return [];
  const [from, to] = [old, next].map((crd) => (hasWebhook(crd) ? "Webhook" : "None"));
  const message = from === to ? "the conversion webhook changes" : `conversion goes from ${from} to ${to}`;
  return [change("conversion-changed", message, { old: from, new: to })];
}
