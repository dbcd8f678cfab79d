/** Checks that none of the operators that Keelson replaces is serving the same objects. */
import type { Deployment } from "../../../kube/objects/kinds.ts";
import { keyOf } from "../../../kube/objects/object.ts";
import type { ModuleName } from "../../run/options.ts";
import { type Finding, fail, ok } from "./finding.ts";
import { type Install, serves } from "./install.ts";

const replacedOperators: readonly { readonly name: string; readonly image: RegExp; readonly module: ModuleName }[] = [
  { name: "OpenFGA's operator", image: /(^|\/)openfga-operator([:@]|$)/, module: "migrations" },
  { name: "patch-operator", image: /(^|\/)patch-operator([:@]|$)/, module: "patches" },
  { name: "Δ-controller", image: /(^|\/)dcontroller([:@]|$)/, module: "pipelines" },
  { name: "Redkey Operator", image: /(^|\/)redkey-?operator([:@]|$)/, module: "redkey" },
];

/** The operators are recognised by image name, so a mirror under another name is missed. */
export function checkUpstream(deployments: readonly Deployment[], installs: readonly Install[]): Finding[] {
  const found = deployments.flatMap(({ metadata, spec, status }) => {
    const tool = replacedOperators.find(({ image }) =>
      spec.template.spec.containers.some((one) => image.test(one.image ?? "")),
    );
    if (tool === undefined || (spec.replicas === 0 && !status?.replicas)) return [];
    // OpenFGA's chart has its operator serve its own namespace. The others serve all.
    const where = tool.module === "migrations" ? metadata.namespace : undefined;
    const overlapping = installs.find((install) => serves(install, tool.module, where));
    const runs = `${tool.name} runs as ${keyOf(metadata)}`;
    if (overlapping === undefined) return [ok(`${runs}, and Keelson leaves its objects alone`)];
    const stop = `Stop it: kubectl scale deployment ${metadata.name} -n ${metadata.namespace} --replicas=0`;
    return [fail(`${runs}, and ${overlapping.key} serves the same objects`, stop)];
  });
  return found.length > 0 ? found : [ok("none of the operators that Keelson replaces is running")];
}
