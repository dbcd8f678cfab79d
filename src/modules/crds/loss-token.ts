/** The value of the annotation that lets an update past the guard. */
import { hashText } from "../../formats/hash.ts";
import { conversionChangesIn } from "./conversion/changes.ts";
import type { Crd } from "./crd.ts";
import type { Finding } from "./finding.ts";

/** Those of `diffCrd`'s findings that lose data, or may, depending on the objects and the webhook. */
export function risksIn(old: Crd, next: Crd, differences: readonly Finding[]): Finding[] {
  const converting = conversionChangesIn(old, next, differences);
  return differences.filter(
    (one) => one.severity === "loss" || one.rule === "preserve-narrowed" || converting.includes(one),
  );
}

/** From the definitions alone, so that it does not depend on which objects exist at the moment. */
export function lossTokenOf(risks: readonly Finding[]): string {
  const lines = risks.map(({ crd, version, rule, path, new: to }) =>
    [crd, version, rule, rule === "conversion-changed" ? to : path].join(" "),
  );
  return hashText([...new Set(lines)].sort().join("\n"), 12);
}
