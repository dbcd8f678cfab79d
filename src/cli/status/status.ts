import { canonicalJson } from "../../formats/json.ts";
import { messageOf } from "../../formats/text.ts";
import { pause } from "../../kube/async/timing.ts";
import { Informers } from "../../kube/cache/informers.ts";
import { identityOnly } from "../../kube/cache/trim.ts";
import type { Client } from "../../kube/client/client.ts";
import type { ClusterChoice } from "../../kube/config/locate.ts";
import { isOutage, UnavailableError } from "../../kube/errors.ts";
import { type Colour, paint } from "../common/colour.ts";
import { connected } from "../common/connected.ts";
import { type Format, printData, printFields, printProgress, printTable } from "../common/print.ts";
import { awaitedRow, type Managed, surveyed } from "./collect.ts";
import { surveyWithWrites } from "./stuck-writes.ts";

interface Flags extends ClusterChoice {
  readonly namespace?: string;
  readonly allNamespaces?: boolean;
  readonly watch?: boolean;
  readonly output?: Format;
}

type Shown = Omit<Managed, "state"> & { readonly state: Managed["state"] | "Gone" };

const colours: Readonly<Record<string, Colour>> = { Ready: "green", Progressing: "yellow", Stuck: "red" };
const gatherMs = 250;
/** A Job that has not started becomes stuck with no event. */
const lookAgainMs = 15_000;

export function status(flags: Flags): Promise<void> {
  return connected(flags, async (client, fallback) => {
    const namespace = flags.allNamespaces ? undefined : fallback;
    const { objects, unseen } = await surveyWithWrites(client, namespace);
    for (const refusal of unseen) printProgress(`Not shown: ${refusal}`);
    if (objects.length === 0 && !flags.output)
      printProgress(`Keelson manages nothing${namespace ? ` in namespace ${namespace}; -A looks in all` : ""}.`);
    if (flags.watch) return follow(client, namespace, objects, flags);
    if (flags.output) printData(objects, flags.output);
    else if (objects.length > 0) printOverview(objects, flags);
    if (objects.some(({ state }) => state === "Stuck")) process.exitCode = 1;
  });
}

function titleOf({ kind, name }: Shown): string {
  return `${kind.toLowerCase()}/${name}`;
}

function printOverview(objects: readonly Managed[], { allNamespaces }: Flags): void {
  const shown = (one: Managed): string => (awaitedRow(one, objects) ? `  ${titleOf(one)}` : titleOf(one));
  const rows = objects.map((one) => [one.namespace ?? "-", one.module, shown(one), one.state, one.reason]);
  printTable(
    [["NAMESPACE", "MODULE", "OBJECT", "STATE", "REASON"], ...rows].map((row) => row.slice(allNamespaces ? 0 : 1)),
    (cell, heading) => (heading === "STATE" ? colours[cell] : undefined),
  );
  for (const one of objects.filter(({ state }) => state !== "Ready")) {
    process.stdout.write("\n");
    printDetail(one, allNamespaces === true);
  }
}

function printDetail(one: Shown, withNamespace: boolean): void {
  const { namespace, state, reason, message, fix } = one;
  const where = withNamespace && namespace !== undefined ? ` in ${namespace}` : "";
  const told = `${paint(state, colours[state])}${reason && ` (${paint(reason)})`}`;
  process.stdout.write(`${paint(titleOf(one) + where, "bold")}: ${told}\n`);
  if (state !== "Ready") printFields({ [state === "Stuck" ? "Why" : "Now"]: message, Do: fix });
}

/** Never resolves. With `-o`, each object is a document of its own, as from `kubectl get --watch`. */
async function follow(
  client: Client,
  namespace: string | undefined,
  first: readonly Managed[],
  flags: Flags,
): Promise<never> {
  const show = (one: Shown): void => {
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
  for (const kind of surveyed) {
    const source = {
      ...kind,
      namespace: kind.namespaced ? namespace : undefined,
      metadataOnly: true,
      trim: identityOnly(),
    };
    informers.subscribe(source, { onChange: () => changed.abort() });
  }
  const byKey = (all: readonly Managed[]): Map<string, Managed> =>
    new Map(all.map((one) => [`${one.namespace} ${titleOf(one)}`, one]));
  let known = byKey(first);
  let isCutOff = false;
  try {
    for (;;) {
      await pause(lookAgainMs, changed.signal);
      await pause(gatherMs, undefined);
      changed = new AbortController();
      try {
        const now = byKey((await surveyWithWrites(client, namespace)).objects);
        if (isCutOff) printProgress("In touch with the cluster again.");
        isCutOff = false;
        for (const [key, one] of now) if (canonicalJson(one) !== canonicalJson(known.get(key) ?? null)) show(one);
        for (const [key, one] of known)
          if (!now.has(key)) show({ ...one, state: "Gone", reason: "", message: "", fix: undefined });
        known = now;
      } catch (error) {
        if (!isOutage(error) && !(error instanceof UnavailableError)) throw error;
        if (!isCutOff) printProgress(`Will keep trying: ${messageOf(error)}`);
        isCutOff = true;
      }
    }
  } finally {
    informers.stop();
  }
}
