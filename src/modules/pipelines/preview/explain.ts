import { isJsonObject, isList, type Json } from "../../../formats/json.ts";
import { toYaml } from "../../../formats/yaml/to-yaml.ts";
import type { FoundResource } from "../../../kube/client/discovery.ts";
import { groupOf } from "../../../kube/objects/object.ts";
import { type Grant, leastRules } from "../../../kube/rbac/least-rules.ts";
import type { CompiledController } from "../controller/batch-host/compile.ts";
import type { ControllerInstance } from "../controller/batch-host/controller-instance.ts";
import type { ControllerLifecycle } from "../controller/batch-host/controller-lifecycle.ts";
import type { ControllerConfig, KindRef } from "../spec/parse.ts";

const maxRowsShown = 20;

export function describeKind({ kind, group, owner }: KindRef, operator: string): string {
  if (owner === undefined) return group === "" ? kind : `${kind}.${group}`;
  return owner === operator ? `view ${kind}` : `view ${kind} of ${owner}`;
}

/** How one Operator's controllers will run. With `showsRows`, each stage is followed by the rows that leave it. */
export function explain(operator: string, controllers: readonly ControllerLifecycle[], showsRows: boolean): string {
  const sections = controllers.flatMap(({ config, instance }) =>
    instance ? [explainController(operator, config, instance, showsRows)] : [],
  );
  const rules = leastRules(grantsFor(operator, controllers)).flatMap(({ rules }) => rules);
  const rights =
    rules.length === 0 ? "It needs no rights." : `Its account needs:\n${indented(toYaml(rules).trimEnd())}`;
  return [`Operator ${operator}`, ...sections, rights].join("\n\n");
}

function explainController(
  operator: string,
  config: ControllerConfig,
  { compiled: { program }, dataflow, nativeTargets }: ControllerInstance,
  showsRows: boolean,
): string {
  const lines = [
    ...config.sources.map((source) => {
      const { type, namespace, as, periodMs } = source;
      const what =
        type === "Watcher"
          ? describeKind(source, operator)
          : type === "Periodic"
            ? `a tick every ${periodMs / 1000} s`
            : "one trigger at each start";
      return `reads ${what}${namespace ? ` in ${namespace}` : ""}${as ? ` as ${as}` : ""}`;
    }),
    ...(program?.branches ?? []).flatMap(({ inputs, output, stages }, branch, all) => [
      ...(all.length > 1 ? [`branch from ${inputs.join(", ")} to ${output}`] : []),
      ...stages.flatMap(({ name, location, plan }, stage) => {
        const rows = showsRows ? (dataflow?.rowsAfter(branch, stage) ?? []) : undefined;
        const count = rows ? `, ${rows.length} ${rows.length === 1 ? "row" : "rows"}` : "";
        const shown = rows?.length ? [toYaml(rows.slice(0, maxRowsShown)).trimEnd()] : [];
        const more = rows && rows.length > maxRowsShown ? [`and ${rows.length - maxRowsShown} more`] : [];
        return [`${name} (${location}${count})`, ...[...plan, ...shown, ...more].map(indented)];
      }),
    ]),
    ...config.targets.map(
      (target) =>
        `writes ${describeKind(target, operator)} as ${target.type === "Updater" ? "an" : "a"} ${target.type}`,
    ),
    ...(program?.warnings ?? []).map((warning) => `warning: ${warning}`),
    ...[...(dataflow?.errors.values() ?? [])].map((error) => `error: ${error}`),
    ...nativeTargets.flatMap((target) => target.failures()).map(({ message }) => `error: ${message}`),
  ];
  return [`Controller ${config.name}, in the ${config.dialect.name} dialect`, ...lines.map(indented)].join("\n");
}

function grantsFor(operator: string, controllers: readonly ControllerLifecycle[]): Grant[] {
  const grants: Grant[] = [];
  const need = (
    kindRef: KindRef,
    resource: FoundResource | undefined,
    wanted: readonly string[],
    subresource = "",
  ): void => {
    if (resource === undefined && (kindRef.owner === undefined || kindRef.owner === operator)) return;
    const group = resource ? groupOf(resource) : kindRef.group;
    const plural = resource?.plural ?? kindRef.kind.toLowerCase();
    grants.push(...wanted.map((verb) => ({ group, resource: plural + subresource, verb })));
  };
  for (const { config, instance } of controllers) {
    for (const [index, source] of config.sources.entries())
      if (source.type === "Watcher") need(source, instance?.compiled.sources[index], ["list", "watch"]);
    for (const [index, target] of config.targets.entries()) {
      const [resource, isUpdater] = [instance?.compiled.targets[index], target.type === "Updater"];
      if (resource === undefined) need(target, undefined, isUpdater ? ["create", "update", "delete"] : ["patch"]);
      else need(target, resource, ["get", "list", "watch", "patch", ...(isUpdater ? ["create", "delete"] : [])]);
      if (instance && resource && mayHaveStatus(resource.kind, config, instance.compiled))
        need(target, resource, ["patch"], "/status");
    }
  }
  const order = ({ group, resource }: Grant): string => `${group} ${resource}`;
  return grants.sort((left, right) => Number(order(left) > order(right)) - Number(order(left) < order(right)));
}

/** Whether a target's rows may have a status. False only if each final `@project` plainly builds rows without one. */
function mayHaveStatus(target: string, { pipeline, sources }: ControllerConfig, compiled: CompiledController): boolean {
  const branches = compiled.program?.branches ?? [];
  const texts = branches.length > 1 && isList(pipeline) ? pipeline : [pipeline];
  const isSource = (name: string): boolean =>
    sources.some(({ as, kind }, index) => (as ?? compiled.sources[index]?.kind ?? kind) === name);
  const streams = new Set([target]);
  for (const stream of streams) {
    for (const [index, { inputs, output }] of branches.entries()) {
      if (output !== stream) continue;
      const project = lastProject(texts[index]);
      if (project === undefined ? inputs.some(isSource) : namesStatus(project)) return true;
      if (project === undefined) for (const name of inputs) streams.add(name);
    }
  }
  return false;
}

function lastProject(stages: Json | undefined): Json | undefined {
  if (isList(stages)) return stages.map(lastProject).findLast((project) => project !== undefined);
  return isJsonObject(stages) ? (stages["@project"] ?? lastProject(stages["@aggregate"])) : undefined;
}

function namesStatus(project: Json): boolean {
  return (isList(project) ? project : [project]).some(
    (fragment) => !isJsonObject(fragment) || Object.keys(fragment).some((key) => /^(status\b|[$@])/.test(key)),
  );
}

function indented(text: string): string {
  return text.replace(/^/gm, "  ");
}
