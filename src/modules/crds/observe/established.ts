import { pause } from "../../../kube/async/timing.ts";
import type { Client } from "../../../kube/client/client.ts";
import { isOutage, UnavailableError } from "../../../kube/errors.ts";
import type { ObjectRef } from "../../../kube/objects/object.ts";
import { type LiveCrd, servedVersionsOf } from "../api/crd.ts";
import { rereadCrd } from "./crds.ts";
import { ObjectWatch } from "./object-watch.ts";

/**
 * Runs `update` on the CRD that is now `before`, and resolves to its result once the API server serves that. Only a
 * watch that was opened beforehand can tell, which is why this makes the update itself. It closes `opened`, if it is
 * given one to use.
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

/** Until its names are accepted and each served version can be discovered. */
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
