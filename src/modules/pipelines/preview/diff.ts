/** What Operators would create, change and delete in a live cluster. It runs the real controllers over dry runs. */

import type { Client } from "../../../kube/client/client.ts";
import { ignoring, UnavailableError } from "../../../kube/errors.ts";
import { ServiceAccount } from "../../../kube/objects/kinds.ts";
import { type ServiceAccountRef, serviceAccountUsername } from "../../../kube/rbac/access-review.ts";
import type { Scope } from "../../../runtime/controller/cache.ts";
import { Operator } from "../api/kind.ts";
import { DryRunCluster } from "../cluster/dry-run-cluster.ts";
import type { Host } from "../controller/batch-host/host.ts";
import type { CompileOptions } from "../engine/engine.ts";
import type { NamedSpec } from "../spec/documents.ts";
import { parseControllers } from "../spec/parse.ts";
import { namingController } from "../status/status.ts";
import { describeEffects } from "./describe-effects.ts";
import { redactionFor } from "./redaction.ts";
import { type SimulatedOperator, Simulation } from "./simulation.ts";

/** The settings of the Keelson install that would run the Operators. */
export interface DiffSettings {
  readonly defaultAccount?: ServiceAccountRef;
  readonly scope: Scope;
  readonly compile?: CompileOptions;
  readonly showSecrets: boolean;
}

export interface Diff {
  /** One text for each object. */
  readonly changes: readonly string[];
  readonly failures: readonly string[];
  readonly notes: readonly string[];
  /** False if some rows cannot be known. */
  readonly isWhole: boolean;
}

export async function diffOperators(
  given: readonly NamedSpec[],
  client: Client,
  settings: DiffSettings,
): Promise<Diff> {
  const live = await client.list(Operator).catch((error: unknown) => {
    if (error instanceof UnavailableError && error.reason === "KindNotFound") return [];
    throw error;
  });
  const liveOf = (name: string): Operator | undefined => live.find(({ metadata }) => metadata.name === name);
  const stored = live.map(({ metadata: { name }, spec }) => ({ name, spec }));
  const others = stored.filter(({ name }) => !given.some((one) => one.name === name));
  const involved = sharingViews(given, others);
  const [failures, notes] = [[] as string[], [] as string[]];
  const operators: SimulatedOperator[] = [];
  for (const { name, spec } of involved) {
    const account = spec.serviceAccountRef ?? settings.defaultAccount;
    const isGiven = given.some((one) => one.name === name);
    if (account === undefined && isGiven)
      notes.push(`Operator ${name} names no account, and no install gives one, so it is tried with your own rights`);
    if (spec.suspend && isGiven) notes.push(`Operator ${name} is suspended; this is what it would write once resumed`);
    // A caller who may not read ServiceAccounts may still impersonate one, so ignore a 403.
    const isMissing = account && (await client.get(ServiceAccount, account).then((found) => !found, ignoring(403)));
    const problem = isMissing
      ? `there is no ServiceAccount ${account.namespace}/${account.name}`
      : spec.suspend && !isGiven && "it is suspended";
    operators.push({
      name,
      controllers: spec.controllers,
      digestKey: liveOf(name)?.metadata.uid ?? name,
      account: account && { user: serviceAccountUsername(account), isOwn: spec.serviceAccountRef !== undefined },
      blockedBy: problem ? { is: "stopped", message: problem } : undefined,
      deletes: spec.deletionPolicy === "Delete",
      written: liveOf(name)?.status?.written,
    });
  }

  const cluster = new DryRunCluster(client);
  const simulation = new Simulation(operators, {
    ...settings,
    startMs: Date.now(),
    clusterFor: (user) => cluster.as(user),
  });
  try {
    const { host } = simulation;
    const fired = new Set<object>();
    // `controllerStates` starts and ends the retraction of removed controllers, so call it in every pass.
    for (let isBusy = true; isBusy; ) {
      await simulation.settle();
      for (const { instance } of host.controllers) {
        if (instance === undefined || fired.has(instance)) continue;
        fired.add(instance);
        instance.fireTriggers();
      }
      for (const { name } of operators) host.controllerStates(name);
      isBusy = (await cluster.finishReads()) || !simulation.isIdle;
    }
    for (const { name } of given) {
      for (const { name: controller, notReady, errors } of host.controllerStates(name)) {
        const messages = errors.length > 0 ? errors : notReady ? [notReady.message] : [];
        failures.push(...messages.map((message) => `Operator ${name}: ${namingController(controller, message)}`));
      }
      notes.push(...notesOn(name, host));
    }
    const former = stored.filter(({ name }) => involved.some((one) => one.name === name));
    const redaction = settings.showSecrets ? undefined : redactionFor([...involved, ...former]);
    const changes = await describeEffects(await cluster.effects(), cluster, redaction);
    const unknown = host.controllers
      .filter(
        (controller) =>
          controller.instance?.nativeTargets.length && host.hasAllRows(controller) && !host.maySweep(controller),
      )
      .map(
        ({ definition, config }) =>
          `Operator ${definition.name}: controller ${config.name}: the rows of an input view are not shown`,
      );
    return { changes, failures, notes: [...notes, ...unknown], isWhole: unknown.length === 0 };
  } finally {
    simulation.close();
  }
}

/** `given`, and those of `others` that read or write their views, however indirectly. */
function sharingViews(given: readonly NamedSpec[], others: readonly NamedSpec[]): NamedSpec[] {
  const ownersFor = ({ name, spec: { controllers } }: NamedSpec): (string | undefined)[] =>
    parseControllers(name, controllers).flatMap(({ viewsRead, viewsWritten }) =>
      [...viewsRead, ...viewsWritten].map(({ owner }) => owner),
    );
  const involved = new Set(given);
  for (const one of involved)
    for (const other of others)
      if (ownersFor(one).includes(other.name) || ownersFor(other).includes(one.name)) involved.add(other);
  return [...involved];
}

function notesOn(operator: string, host: Host): string[] {
  const controllerSet = host.controllerSet(operator);
  const ofPresent = (controllerSet?.controllers ?? []).flatMap(({ config, instance }) => {
    const waiting = instance?.nativeTargets.reduce((sum, target) => sum + target.waiting, 0);
    return waiting
      ? [`Operator ${operator}: controller ${config.name}: objects that wait for createWhen: ${waiting}`]
      : [];
  });
  const ofRemoved = (controllerSet?.written ?? []).flatMap(({ controller, kind, kept, orphaned }) =>
    kept && orphaned
      ? [`Operator ${operator}: controller ${controller} is gone; objects of kind ${kind} that stay: ${orphaned}`]
      : [],
  );
  return [...ofPresent, ...ofRemoved];
}
