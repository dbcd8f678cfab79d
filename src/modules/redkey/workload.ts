/** A cluster's Kubernetes objects, brought to what its active revision says. */
import { hashJson } from "../../formats/hash.ts";
import { type JsonObject, sameJson } from "../../formats/json.ts";
import { messageOf } from "../../formats/text.ts";
import { type Pod, StatefulSet } from "../../kube/kinds.ts";
import { sizeOf } from "./change.ts";
import { Halt } from "./halt.ts";
import { clusterLabel, componentLabel } from "./kind.ts";
import { authConf, withAuthLines } from "./objects/conf.ts";
import { authVolume, budgetSuffix } from "./objects/layout.ts";
import { budgetOf, configMapOf, serviceOf, statefulSetOf } from "./objects/manifests.ts";
import { isRunning, ordinalOf, type Turn, type Wanted } from "./turn.ts";
import { Budgets, byOwner, ConfigMaps, Pods, Services, StatefulSets } from "./watched.ts";

const templateAnnotation = "keelson.dev/pod-template";

export function hasTemplate({ metadata, spec }: StatefulSet, template: JsonObject): boolean {
  return metadata.annotations?.[templateAnnotation] === hashJson(template, 16) || sameJson(spec.template, template);
}

export function liveTemplateOf({ spec }: StatefulSet): JsonObject {
  return spec.template as unknown as JsonObject;
}

/** Pods that Redkey Operator made do not. */
export function mountsAuthFile({ spec }: Pick<StatefulSet["spec"]["template"], "spec">): boolean {
  return spec?.volumes?.some(({ name }) => name === authVolume) === true;
}

/** A bad override is the user's to fix. */
export function rendered<T>(render: () => T): T {
  try {
    return render();
  } catch (error) {
    throw new Halt("InvalidSpec", messageOf(error));
  }
}

/** While any pod is one that cannot read the Secret, the password has to stay in the file. */
export async function writeConfigFile(turn: Turn, { template, password }: Wanted, conf: string): Promise<boolean> {
  const { redkey, spec, owned, sight } = turn;
  const readers = [template, sight.statefulSet?.spec.template ?? template, ...sight.pods, ...orphansOf(turn)];
  const isInline = !readers.every((reader) => mountsAuthFile(reader as Pod));
  const text = withAuthLines(conf, isInline ? (password === undefined ? "" : authConf(password)) : undefined);
  return owned.ensure(ConfigMaps, configMapOf(redkey, spec, text), await owned.claim(ConfigMaps));
}

export async function writeStatefulSet(turn: Turn, template: JsonObject, size: number): Promise<boolean> {
  const { redkey, spec, owned } = turn;
  const live = await owned.claim(StatefulSets);
  const manifest = rendered(() => statefulSetOf(redkey, spec, template, size, live));
  const metadata = manifest.metadata as JsonObject;
  const kept = live && hasTemplate(live, template) ? live.metadata.annotations?.[templateAnnotation] : undefined;
  const annotations = { ...(metadata.annotations as JsonObject), [templateAnnotation]: kept ?? hashJson(template, 16) };
  return owned.ensure(StatefulSets, { ...manifest, metadata: { ...metadata, annotations } }, live);
}

/** Before anything is made, so that a name that is taken leaves no half of a cluster behind. */
export async function claimNames({ owned, redkey, spec }: Turn): Promise<void> {
  await Promise.all([owned.claim(Services), owned.claim(ConfigMaps), owned.claim(StatefulSets)]);
  if (budgetOf(redkey, spec) !== undefined) await owned.claim(Budgets, budgetSuffix);
}

export async function writeServiceAndBudget({ redkey, spec, owned }: Turn): Promise<void> {
  await owned.ensure(
    Services,
    rendered(() => serviceOf(redkey, spec)),
    await owned.claim(Services),
  );
  const [budget, live] = [budgetOf(redkey, spec), owned.get(Budgets, budgetSuffix)];
  if (budget !== undefined) await owned.ensure(Budgets, budget, await owned.claim(Budgets, budgetSuffix));
  else if (live !== undefined) await owned.delete(live);
}

/** The pods that run on between a StatefulSet's deletion, to grow its claims, and the next one's adopting them. */
export function orphansOf({ redkey, context }: Turn): Pod[] {
  const { namespace, name } = redkey.metadata;
  return context.cache
    .byIndex<Pod>(Pods, byOwner, `none in ${namespace}`)
    .filter(({ metadata }) => metadata.labels?.[clusterLabel] === name && metadata.labels[componentLabel] === "redis")
    .filter((pod) => pod.metadata.name === `${name}-${ordinalOf(pod)}`);
}

/** Throws if the API server would refuse the template, so that no pod is given up for one that cannot follow it. */
export async function tryTemplate({ redkey, spec, owned, context }: Turn, template: JsonObject): Promise<void> {
  const manifest = rendered(() => statefulSetOf(redkey, spec, template, sizeOf(spec), owned.get(StatefulSets)));
  await context.client.apply(StatefulSet, manifest as never, { force: true, dryRun: true });
}

/** Only the planner shrinks a cluster, so a StatefulSet that is made again covers every pod known to have existed. */
export function sizeForNew(turn: Turn): number {
  const { active, spec, before } = turn;
  if (active.status?.wipes !== undefined) return sizeOf(spec);
  const names = [...orphansOf(turn).map(({ metadata }) => metadata.name), ...Object.keys(active.status?.nodes ?? {})];
  const known = Math.max(0, ...names.map((one) => ordinalOf({ metadata: { name: one } }) + 1).filter(Number.isInteger));
  return known > 0 ? known : sizeOf(before ?? spec);
}

/** A pod with an old template and no running server, as after a bad image, holds nothing in memory to lose. */
export async function replaceStuckPods({ sight: { pods, views }, owned }: Turn): Promise<void> {
  for (const [index, pod] of pods.entries()) if (views[index]?.isOutdated && !isRunning(pod)) await owned.delete(pod);
}
