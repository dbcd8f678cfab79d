/** Objects that two operators serve, and objects that none does. */
import type { Deployment } from "../../../kube/objects/kinds.ts";
import { keyOf } from "../../../kube/objects/object.ts";
import type { ModuleName } from "../../run/options.ts";
import type { Survey } from "../../status/collect.ts";
import { type Finding, fail, ok, skip } from "./finding.ts";
import { type Install, serves } from "./install.ts";

const replaced: readonly { readonly name: string; readonly image: RegExp; readonly module: ModuleName }[] = [
  { name: "OpenFGA's operator", image: /(^|\/)openfga-operator([:@]|$)/, module: "migrations" },
  { name: "patch-operator", image: /(^|\/)patch-operator([:@]|$)/, module: "patches" },
  { name: "Δ-controller", image: /(^|\/)dcontroller([:@]|$)/, module: "pipelines" },
  { name: "Redkey Operator", image: /(^|\/)redkey-?operator([:@]|$)/, module: "redkey" },
];

/** They are known by their images' names, so a mirror under another name goes unnoticed. */
export function checkUpstream(deployments: readonly Deployment[], installs: readonly Install[]): Finding[] {
  const found = deployments.flatMap(({ metadata, spec, status }) => {
    const tool = replaced.find(({ image }) => spec.template.spec.containers.some((one) => image.test(one.image ?? "")));
    if (tool === undefined || (spec.replicas === 0 && !status?.replicas)) return [];
    // OpenFGA's chart has its operator serve its own namespace. The others serve all.
    const where = tool.module === "migrations" ? metadata.namespace : undefined;
    const rival = installs.find((install) => serves(install, tool.module, where));
    const runs = `${tool.name} runs as ${keyOf(metadata)}`;
    if (rival === undefined) return [ok(`${runs}, and Keelson leaves its objects alone`)];
    const stop = `Stop it: kubectl scale deployment ${metadata.name} -n ${metadata.namespace} --replicas=0`;
    return [fail(`${runs}, and ${rival.key} serves the same objects`, stop)];
  });
  return found.length > 0 ? found : [ok("none of the operators that Keelson replaces is running")];
}

export function checkCoverage({ objects, unseen }: Survey, installs: readonly Install[]): Finding[] {
  const unserved = objects.filter(({ module, namespace }) => !installs.some((one) => serves(one, module, namespace)));
  const findings = [...new Set(unserved.map(({ module }) => module))].map((module) => {
    const names = unserved.filter((one) => one.module === module).map((one) => `${one.kind} ${keyOf(one)}`);
    const some = names.slice(0, 3).join(", ") + (names.length > 3 ? ` and ${names.length - 3} more` : "");
    const isOn = installs.some(({ modules }) => modules.includes(module));
    const fix = isOn
      ? "Add the namespace to the chart's watchNamespaces, or set clusterWide"
      : `Set the chart's ${module}.enabled`;
    return { result: "warn", message: `no install serves ${some}`, fix } as const;
  });
  const served = ok(`an install serves each of the ${objects.length} managed objects`);
  return [...(findings.length > 0 ? findings : [served]), ...unseen.map(skip)];
}
