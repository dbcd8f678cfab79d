/**
 * The pass list: the cleared pods, written as match conditions of the gate's webhooks. The API server does not call a
 * webhook when one of its match conditions is false, so those pods start even while Keelson is down.
 */
import type { WebhookConfiguration } from "../../../kube/objects/kinds.ts";
import { separators, waitForKey } from "../api/annotations/wait-for.ts";
import { addedHook, optedInCondition } from "../api/gate.ts";
import { component, partOf } from "../api/profile.ts";
import { enabledKey } from "../api/workload.ts";

type MutatingWebhook = NonNullable<WebhookConfiguration["webhooks"]>[number];

export interface PassList {
  /** `UID HASH`: a pod's controller, and its `controller-revision-hash` if it has one. */
  readonly revisions: readonly string[];
  /** For each awaited workload, `NAMESPACE KIND/NAME CLEARANCE`, where `*` clears all. */
  readonly waiters: readonly (readonly string[])[];
  /** `NAMESPACE NAME` of the Deployments in the OpenFGA profile, whose pods do not show that they have opted in. */
  readonly openfga: readonly string[];
}

const conditionPrefix = "keelson.dev/cleared-";
/** The chart's webhook for pods with an annotation. */
const annotatedWebhook = "annotated.migration-gate.keelson.dev";
/** An expression may have 100,000 characters. Four of each kind in each webhook keep the object within etcd's limit. */
const maxChars = 50_000;
const maxExpressions = 4;

const label = (key: string): string => `object.metadata.?labels[?'${key}'].orValue('')`;
const annotation = (key: string): string => `object.metadata.?annotations[?'${key}'].orValue('')`;
const controllers = "object.metadata.?ownerReferences.orValue([]).filter(o, o.?controller.orValue(false))";
const migrates = `(${annotation(enabledKey)} == 'true' && ${controllers}.exists(o, o.kind in ['ReplicaSet', 'StatefulSet']))`;
const isOpenfga = `(${label(partOf)} == 'openfga' && ${label(component)} == 'authorization-controller')`;
const waits = `${annotation(waitForKey)} != ''`;

function isListedRevision(list: string): string {
  return `${controllers}.exists(o, o.uid + ' ' + ${label("controller-revision-hash")} in ${list})`;
}

/** The same rule as `parseWaitFor` and `clearanceKeysOf`. CEL names a value by looping over a list of that one value. */
function isListedWaiter(list: string): string {
  const names = `${annotation(waitForKey)}.lowerAscii().findAll(${JSON.stringify(`[^${separators}]+`)})`;
  const key =
    "request.namespace + (' ' + n).replace(' deploy/', ' deployment/').replace(' sts/', ' statefulset/') + ' '";
  const hash = `object.metadata.?labels[?'pod-template-hash'].orValue(${label("controller-revision-hash")})`;
  // Admission comes before validation, and the probe of `keelson doctor` has no containers.
  const images =
    "object.spec.containers != null && size(object.spec.containers) > 0 && (object.spec.containers + object.spec.?initContainers.orValue([])).all(c, k + c.?image.orValue('') in l)";
  const revision = `[${hash}].all(h, h == '' || ${controllers}.all(o, k + 'revision/' + o.name.replace('-' + h, '') + ':' + h in l))`;
  const each = `[${key}].all(k, k + '*' in l || (${images} && ${revision}))`;
  return `${waits} && !${migrates} && !${isOpenfga} && [${names}].all(ns, size(ns) > 0 && size(ns) <= 16 && [${list}].all(l, ns.all(n, ${each})))`;
}

/** Lists of at most `maxChars`, which keep each group together. */
function chunks(groups: readonly (readonly string[])[]): string[] {
  const all: string[][] = [];
  let room = 0;
  for (const group of groups) {
    const size = JSON.stringify(group).length;
    if (group.length === 0 || size > maxChars) continue;
    if (size > room) {
      all.push([]);
      room = maxChars;
    }
    all.at(-1)?.push(...group);
    room -= size;
  }
  return all.map((chunk) => JSON.stringify(chunk));
}

/** A configuration's webhooks with the list in them. What does not fit is left to the webhook. */
export function withPassList(
  hooks: readonly MutatingWebhook[],
  list: PassList,
): { hooks: MutatingWebhook[]; isComplete: boolean } {
  const revisions = chunks(list.revisions.map((one) => [one])).map(isListedRevision);
  const waiters = chunks(list.waiters).map(isListedWaiter);
  const passes = [...revisions.slice(0, maxExpressions), ...waiters.slice(0, maxExpressions)].map(
    (isListed, index) => ({
      name: `${conditionPrefix}${index}`,
      expression: `!(${isListed})`,
    }),
  );
  const theirs = hooks.filter(({ name }) => name !== addedHook);
  const listed = [...theirs, ...webhookToAdd(theirs, list)].map((hook): MutatingWebhook => {
    if (!hook.name.endsWith(".migration-gate.keelson.dev")) return hook;
    const kept = (hook.matchConditions ?? []).filter(({ name }) => !name.startsWith(conditionPrefix));
    const matchConditions = hook.failurePolicy === "Fail" ? [...kept, ...passes] : kept;
    return { ...hook, matchConditions: matchConditions.length > 0 ? matchConditions : undefined };
  });
  return { hooks: listed, isComplete: Math.max(revisions.length, waiters.length) <= maxExpressions };
}

/** A webhook that refuses, while Keelson is down, the opted-in pods that the chart's own webhooks would let through. */
function webhookToAdd(hooks: readonly MutatingWebhook[], { openfga }: PassList): MutatingWebhook[] {
  const model = hooks.find(({ name }) => name === annotatedWebhook);
  if (model === undefined) return [];
  const deployment = `request.namespace + ' ' + o.name.replace('-' + ${label("pod-template-hash")}, '')`;
  const selects = [
    ...chunks(openfga.map((one) => [one]))
      .slice(0, 1)
      .map((names) => `${controllers}.exists(o, o.kind == 'ReplicaSet' && ${deployment} in ${names})`),
    // The chart lets these through unless it granted the gate's RBAC rules itself. This code runs, so they are
    // granted.
    ...(model.failurePolicy === "Fail" ? [] : [waits, migrates]),
  ];
  if (selects.length === 0) return [];
  const matchConditions = [{ name: optedInCondition, expression: selects.join(" || ") }];
  return [{ ...model, name: addedHook, failurePolicy: "Fail", matchConditions }];
}
