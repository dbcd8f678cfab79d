/** The entry to the prover, which is loaded only when a finding needs it. */
import type { Crd } from "../api/crd.ts";
import type { Finding } from "../api/finding.ts";

/**
 * The findings of `diffCrd`, in their order. Each error about a value gets a witness, becomes `loosened`, or says that
 * it is neither proved nor refuted. The prover is loaded only if there is such an error.
 */
export async function withProofs(findings: readonly Finding[], old: Crd | undefined, next: Crd): Promise<Finding[]> {
  if (!old || !findings.some(isAboutAValue)) return [...findings];
  const prove = (await import("./prove.ts")).proverOf(old, next);
  return findings.map((finding) => (isAboutAValue(finding) ? prove(finding) : finding));
}

function isAboutAValue({ rule, severity, probe }: Finding): boolean {
  if (severity !== "error" || !(probe?.constraints || probe?.cel)) return false;
  // Only these two list types can refuse a value.
  return rule !== "merge-type-changed" || ["set", "map"].includes(probe.constraints?.["x-kubernetes-list-type"] ?? "");
}
