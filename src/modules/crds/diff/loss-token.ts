/** The loss token: a hash of an update's risks, which lets that update, and no other, past the guard. */
import { hashText } from "../../../formats/hash.ts";
import { canonicalJson } from "../../../formats/json.ts";
import { type Crd, webhookAddressOf } from "../api/crd.ts";
import type { Finding } from "../api/finding.ts";
import { conversionChangesIn } from "./conversion-changes.ts";

/** Those of `diffCrd`'s findings that lose data, or may, depending on the objects and the webhook. */
export function dataLossRisks(old: Crd, next: Crd, differences: readonly Finding[]): Finding[] {
  const converting = conversionChangesIn(old, next, differences);
  return differences.filter(
    (one) => one.severity === "loss" || one.rule === "preserve-narrowed" || converting.includes(one),
  );
}

/** It is computed from the definitions alone, so it does not change as objects come and go. */
export function lossTokenOf(old: Crd, next: Crd, differences: readonly Finding[]): string {
  const lines = dataLossRisks(old, next, differences).map(({ crd, version, rule, path }) =>
    [crd, version, rule, rule === "conversion-changed" ? canonicalJson([old, next].map(webhookAddressOf)) : path].join(
      " ",
    ),
  );
  return hashText([...new Set(lines)].sort().join("\n"), 12);
}
