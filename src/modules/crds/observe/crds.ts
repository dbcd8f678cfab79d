/** Reads CRDs from the cluster, and waits until the API server serves a new or updated one. */

import { pause } from "../../../kube/async/timing.ts";
import type { Client } from "../../../kube/client/client.ts";
import { isOutage, UnavailableError } from "../../../kube/errors.ts";
import type { ObjectRef } from "../../../kube/objects/object.ts";
import { Crd, groupOfCrdName, type LiveCrd, servedVersionsOf } from "../api/crd.ts";
import { ObjectWatch } from "./object-watch.ts";

export async function requireCrd(client: Client, name: string): Promise<LiveCrd> {
  const crd = await client.get(Crd, { name });
  if (crd === undefined) throw new Error(`there is no CRD ${name}`);
  return crd;
}

/** Reads a CRD that existed earlier in this run. */
export async function rereadCrd(client: Client, name: string): Promise<LiveCrd> {
  const crd = await client.get(Crd, { name });
  if (crd === undefined) throw new Error(`${name} has been deleted`);
  return crd;
}

export async function crdNamesIn(client: Client, groups: readonly (string | undefined)[]): Promise<string[]> {
  const all = await client.list(Crd, { metadataOnly: true });
  return all.map(({ metadata }) => metadata.name).filter((name) => groups.includes(groupOfCrdName(name)));
}

/**
 * Runs `update`, and resolves to its result once the API server serves the new spec. Only a watch that was opened
 * before the update can detect that, so this function makes the update itself. It uses and closes `opened`, if given.
 */
export async function awaitServed(
  client: Client,
  before: LiveCrd,
  update: () => Promise<LiveCrd>,
  timeoutMs: number,
  opened?: ObjectWatch,
): Promise<LiveCrd> {
  const watch = opened ?? (await ObjectWatch.open(client, before, { keepsObjects: false }));
  try {
    watch.expectUpdate();
    const after = await update();
    if (after.metadata.generation !== before.metadata.generation) await watch.served(timeoutMs);
    await awaitEstablished(client, after.metadata, timeoutMs);
    return after;
  } finally {
    watch.close();
  }
}

/** Waits until the CRD's names are accepted and each served version is in discovery. */
export async function awaitEstablished(client: Client, { name }: ObjectRef, timeoutMs: number): Promise<void> {
  const giveUpAtMs = performance.now() + timeoutMs;
  for (;;) {
    const reason = await whyNotReady(client, name).catch((error: unknown) => {
      if (error instanceof UnavailableError || isOutage(error)) return (error as Error).message;
      throw error;
    });
    if (reason === undefined) return;
    if (performance.now() >= giveUpAtMs) throw new Error(`${name} is not ready after ${timeoutMs / 1000} s: ${reason}`);
    await pause(100, undefined);
  }
}

async function whyNotReady(client: Client, name: string): Promise<string | undefined> {
  const crd = await rereadCrd(client, name);
  for (const type of ["NamesAccepted", "Established"]) {
    const { status, message = "" } = crd.status?.conditions?.find((one) => one.type === type) ?? {};
    if (status !== "True") return `it is not ${type}${message && ` (${message})`}`;
  }
  for (const version of servedVersionsOf(crd))
    await client.discovery.search(crd.spec.group, version.name, crd.spec.names.plural);
  return undefined;
}
