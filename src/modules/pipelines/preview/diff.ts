/** What Operators would create, change and delete in a live cluster. It runs the real controllers over dry runs. */

import type { Client } from "../../../kube/client/client.ts";
import { UnavailableError } from "../../../kube/errors.ts";
import { Overlay } from "../../../runtime/overlay/overlay.ts";
import { Operator } from "../api/kind.ts";
import type { Host } from "../controller/batch-host/host.ts";
import type { NamedSpec } from "../spec/documents.ts";
import { describeEffects } from "./describe-effects.ts";
import { DryRun, type InstallSettings, shareViews, simulated } from "./dry-run.ts";
import { redactionFor } from "./redaction.ts";
import type { SimulatedOperator } from "./simulation.ts";

export interface DiffSettings extends InstallSettings {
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
  const overlay = Overlay.over(client);
  const notes: string[] = [];
  const operators: SimulatedOperator[] = [];
  for (const { name, spec } of involved) {
    const isGiven = given.some((one) => one.name === name);
    if (isGiven && (spec.serviceAccountRef ?? settings.defaultAccount) === undefined)
      notes.push(`Operator ${name} names no account, and no install gives one, so it is tried with your own rights`);
    if (spec.suspend && isGiven) notes.push(`Operator ${name} is suspended; this is what it would write once resumed`);
    const tried = { name, spec: { ...spec, suspend: spec.suspend && !isGiven } };
    // A caller who may not read ServiceAccounts may still impersonate one, so that is no gap.
    operators.push(await simulated(overlay.fork(), tried, liveOf(name), settings));
  }

  const run = new DryRun(overlay, operators, settings);
  try {
    await run.finish();
    const failures = given.flatMap(({ name }) => run.failuresOf(name).map((text) => `Operator ${name}: ${text}`));
    notes.push(...given.flatMap(({ name }) => notesOn(name, run.host)));
    const former = stored.filter(({ name }) => involved.some((one) => one.name === name));
    const redaction = settings.showSecrets ? undefined : redactionFor([...involved, ...former]);
    const changes = await describeEffects(overlay, redaction);
    const unknown = [...run.unknownRows(), ...overlay.gaps];
    return { changes, failures, notes: [...notes, ...unknown], isWhole: unknown.length === 0 };
  } finally {
    run.close();
  }
}

/** `given`, and those of `others` that read or write their views, however indirectly. */
function sharingViews(given: readonly NamedSpec[], others: readonly NamedSpec[]): NamedSpec[] {
  const involved = new Set(given);
  for (const one of involved) for (const other of others) if (shareViews(one, other)) involved.add(other);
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
