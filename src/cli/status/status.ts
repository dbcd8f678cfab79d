import { canonicalJson } from "../../formats/json.ts";
import { messageOf } from "../../formats/text.ts";
import { pause } from "../../kube/async/timing.ts";
import { Informers } from "../../kube/cache/informers.ts";
import { identityOnly } from "../../kube/cache/trim.ts";
import type { Client } from "../../kube/client/client.ts";
import { isOutage, UnavailableError } from "../../kube/errors.ts";
import { connected } from "../common/connected.ts";
import { printData, printProgress } from "../common/print.ts";
import { collectWithStuckWrites, kindAndName, type ManagedObject, watchedKinds } from "./collect.ts";
import { type PrintedObject, printDetail, printOverview, type StatusFlags } from "./print.ts";

const debounceMs = 250;
/** A Job that does not start becomes stuck as time passes, with no watch event, so the objects are also polled. */
const pollIntervalMs = 15_000;

export function status(flags: StatusFlags): Promise<void> {
  return connected(flags, async (client, fallback) => {
    const namespace = flags.allNamespaces ? undefined : fallback;
    const { objects, forbidden } = await collectWithStuckWrites(client, namespace);
    for (const refusal of forbidden) printProgress(`Not shown: ${refusal}`);
    if (objects.length === 0 && !flags.output)
      printProgress(`Keelson manages nothing${namespace ? ` in namespace ${namespace}; -A looks in all` : ""}.`);
    if (flags.watch) return watchStatus(client, namespace, objects, flags);
    if (flags.output) printData(objects, flags.output);
    else if (objects.length > 0) printOverview(objects, flags);
    if (objects.some(({ state }) => state === "Stuck")) process.exitCode = 1;
  });
}

/** Prints each object again whenever its health changes. With `-o`, each is a document, as from `kubectl get --watch`. */
async function watchStatus(
  client: Client,
  namespace: string | undefined,
  first: readonly ManagedObject[],
  flags: StatusFlags,
): Promise<never> {
  const show = (one: PrintedObject): void => {
    if (flags.output === "yaml") process.stdout.write("---\n");
    if (flags.output) printData(one, flags.output);
    else printDetail(one, flags.allNamespaces === true);
  };
  if (flags.output) first.forEach(show);
  else if (first.length > 0) {
    printOverview(first, flags);
    process.stdout.write("\n");
  }

  let changed = new AbortController();
  const informers = new Informers(client, { onListenerError: (error) => printProgress(messageOf(error)) });
  for (const kind of watchedKinds) {
    const source = {
      ...kind,
      namespace: kind.namespaced ? namespace : undefined,
      metadataOnly: true,
      trim: identityOnly(),
    };
    informers.subscribe(source, { onChange: () => changed.abort() });
  }
  const byKey = (all: readonly ManagedObject[]): Map<string, ManagedObject> =>
    new Map(all.map((one) => [`${one.namespace} ${kindAndName(one)}`, one]));
  let known = byKey(first);
  let isDisconnected = false;
  try {
    for (;;) {
      await pause(pollIntervalMs, changed.signal);
      await pause(debounceMs, undefined);
      changed = new AbortController();
      try {
        const now = byKey((await collectWithStuckWrites(client, namespace)).objects);
        if (isDisconnected) printProgress("In touch with the cluster again.");
        isDisconnected = false;
        for (const [key, one] of now) if (canonicalJson(one) !== canonicalJson(known.get(key) ?? null)) show(one);
        for (const [key, one] of known)
          if (!now.has(key)) show({ ...one, state: "Gone", reason: "", message: "", fix: undefined });
        known = now;
      } catch (error) {
        if (!isOutage(error) && !(error instanceof UnavailableError)) throw error;
        if (!isDisconnected) printProgress(`Will keep trying: ${messageOf(error)}`);
        isDisconnected = true;
      }
    }
  } finally {
    informers.stop();
  }
}
