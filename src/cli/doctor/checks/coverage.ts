import { keyOf } from "../../../kube/objects/object.ts";
import type { Collected } from "../../status/collect.ts";
import { type Finding, firstThree, ok, skip, warn } from "./finding.ts";
import { type Install, serves } from "./install.ts";

export function checkCoverage({ objects, forbidden }: Collected, installs: readonly Install[]): Finding[] {
  const unserved = objects.filter(({ module, namespace }) => !installs.some((one) => serves(one, module, namespace)));
  const findings = [...new Set(unserved.map(({ module }) => module))].map((module) => {
    const names = unserved.filter((one) => one.module === module).map((one) => `${one.kind} ${keyOf(one)}`);
    const isOn = installs.some(({ modules }) => modules.includes(module));
    const fix = isOn
      ? "Add the namespace to the chart's watchNamespaces, or set clusterWide"
      : `Set the chart's ${module}.enabled`;
    return warn(`no install serves ${firstThree(names)}`, fix);
  });
  const served = ok(`an install serves each of the ${objects.length} managed objects`);
  return [...(findings.length > 0 ? findings : [served]), ...forbidden.map(skip)];
}
