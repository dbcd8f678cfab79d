/** Keelson's Deployments, and what their flags tell them to do. */
import { messageOf } from "../../../formats/text.ts";
import type { Deployment } from "../../../kube/objects/kinds.ts";
import { keyOf } from "../../../kube/objects/object.ts";
import type { Scope } from "../../../runtime/controller/cache.ts";
import { withDefaultCommand } from "../../common/arguments.ts";
import { runCommand } from "../../run/command.ts";
import { defaultModules, type ModuleName, type RunFlags, scopeOf } from "../../run/options.ts";

export interface Install {
  readonly deployment: Deployment;
  /** As `NAMESPACE/NAME`. */
  readonly key: string;
  readonly namespace: string;
  readonly version: string | undefined;
  /** Absent if its flags cannot be read; `problem` then says why. */
  readonly flags?: RunFlags;
  readonly problem?: string;
  readonly modules: readonly ModuleName[];
  readonly scope: Scope;
}

export function installsIn(deployments: readonly Deployment[]): Install[] {
  return deployments.flatMap((one) => installIn(one) ?? []);
}

/** Recognises Keelson by the chart's label or, when another chart starts it, by its image. */
function installIn(deployment: Deployment): Install | undefined {
  const { metadata, spec } = deployment.spec.template;
  const isLabelled = metadata?.labels?.["keelson.dev/operator"] === "true";
  const container =
    spec.containers.find(({ image = "", command }) => /(^|\/)keelson([:@]|$)/.test(image) && command === undefined) ??
    (isLabelled ? spec.containers[0] : undefined);
  const { namespace = "" } = deployment.metadata;
  const [command, ...args] = withDefaultCommand(container?.args ?? []);
  if (command !== "run") return undefined;

  const version = isLabelled ? metadata?.labels?.["app.kubernetes.io/version"] : undefined;
  const found = { deployment, namespace, version, key: keyOf(deployment.metadata) };
  const variable = container?.env?.find(({ name }) => name === "POD_NAMESPACE");
  try {
    const parser = runCommand()
      .exitOverride()
      .configureOutput({ outputError: () => undefined });
    parser.parseOptions(args.map((arg) => arg.replaceAll("$(POD_NAMESPACE)", namespace)));
    const flags = parser.opts<RunFlags>();
    const scope = scopeOf(flags, variable && (variable.value ?? namespace));
    return { ...found, flags, scope, modules: flags.modules ?? defaultModules };
  } catch (error) {
    return { ...found, problem: messageOf(error).replace(/^error: /, ""), modules: [], scope: [] };
  }
}

export function serves({ modules, scope }: Install, module: ModuleName, namespace: string | undefined): boolean {
  return modules.includes(module) && (scope === "all" || namespace === undefined || scope.includes(namespace));
}
