import { isJsonObject } from "../formats/json.ts";
import type { Client } from "../kube/client.ts";
import { Informers } from "../kube/informers.ts";
import type { ClusterChoice } from "../kube/locate.ts";
import { controllerOf, keyOf } from "../kube/objects.ts";
import { clusterLabel, Redkey, RedkeyConfig } from "../modules/redkey/kind.ts";
import { revisionSpecOf } from "../modules/redkey/objects/revision-spec.ts";
import { pictureOf } from "../modules/redkey/picture.ts";
import { type Preview, previewBehind } from "../modules/redkey/preview.ts";
import type { Revision } from "../modules/redkey/queue.ts";
import { connected } from "./connected.ts";
import { readManifests } from "./files.ts";
import { type Format, printData, printTable, printText } from "./print.ts";

interface Flags extends ClusterChoice {
  readonly namespace?: string;
  readonly output?: Format;
}

export function status(name: string, flags: Flags & { watch?: boolean }): Promise<void> {
  return connected(flags, async (client, namespace) => {
    const redkey = await client.get(Redkey, { namespace, name });
    if (redkey === undefined) throw new Error(`there is no Redkey ${namespace}/${name}`);
    if (!flags.watch) return draw(redkey, flags.output);
    await new Promise<void>((resolve, reject) => {
      const informers = new Informers(client, { onListenerError: reject });
      const onChange = ({ type, object }: { type: string; object: Redkey }): void => {
        if (type === "deleted") {
          informers.stop();
          resolve();
        } else draw(object, flags.output, true);
      };
      const { informer } = informers.subscribe(
        { ...Redkey, namespace, name },
        {
          onChange,
          onState: () => {
            if (informer.problem === undefined || informer.problem.reason === "ApiUnavailable") return;
            informers.stop();
            reject(informer.problem);
          },
        },
      );
    });
  });
}

function draw({ metadata, status: found }: Redkey, output: Format | undefined, isOneOfMany = false): void {
  if (output !== undefined) printData(found ?? {}, output);
  else if (found !== undefined) describe(keyOf(metadata), found, isOneOfMany);
  else printText(`Redkey ${keyOf(metadata)} has no status; is Keelson running with the redkey module?`);
}

function describe(key: string, found: NonNullable<Redkey["status"]>, isOneOfMany: boolean): void {
  const { phase, status: operation, substatus, slotsMoved = 0, slotsToMove, conditions = [] } = found;
  const doing = [operation !== phase && operation, substatus?.status].filter(Boolean).join(", ");
  const { rows, slotMap } = pictureOf(found);
  printText(`Redkey ${key}: ${phase}${doing && ` (${doing})`}`);
  if (rows.length > 0) printTable([["SHARD", "PRIMARY", "IP", "SLOTS", "REPLICAS"], ...rows]);
  if (slotMap !== undefined) printText(`Slots: ${slotMap}`);
  if (slotsToMove && phase !== "Ready") printText(`Moved: ${slotsMoved} of ${slotsToMove} slots`);
  for (const { type, status: holds, reason, message } of conditions) {
    const isBad =
      type === "Error" || type === "ConfigPending" ? false : holds === "False" && (type !== "Ready" || message !== "");
    if (isBad) printText(`${type}: ${message || reason}`);
  }
  if (isOneOfMany) process.stdout.write("\n");
}

export async function plan(flags: Flags & { filename: string[] }): Promise<void> {
  const files = (await readManifests(flags.filename)).filter(
    ({ object }) => object.kind === Redkey.kind && object.apiVersion === Redkey.apiVersion,
  );
  if (files.length === 0) throw new Error("the files hold no Redkey");
  const all = await connected(flags, async (client, fallback) => {
    const previews: ({ redkey: string } & Preview)[] = [];
    for (const { object, origin } of files) {
      const { metadata } = object;
      if (!isJsonObject(metadata) || typeof metadata.name !== "string")
        throw new Error(`${origin}: the Redkey has no name`);
      const ref = { name: metadata.name, namespace: String(metadata.namespace || fallback) };
      previews.push({
        redkey: keyOf(ref),
        ...(await previewOf(client, { ...object, metadata: ref } as unknown as Redkey)),
      });
    }
    return previews;
  });
  if (all.some(({ wipe, refusal }) => wipe !== "none" || refusal !== undefined)) process.exitCode = 1;
  if (flags.output) return printData(all, flags.output);
  const warnings = {
    certain: "WIPES DATA: every key is lost",
    possible: "MAY WIPE DATA: if a server cannot take one of those directives while it runs, every key is lost",
    none: "No key is lost",
  };
  for (const { redkey, steps, restarts, wipe, refusal } of all) {
    const lines = steps.map((step, index) => `${index + 1}. ${step}`);
    const ending = refusal
      ? [`REFUSED: ${refusal}`]
      : steps.length === 0 && wipe === "none"
        ? ["Nothing changes on the servers"]
        : [`Restarts: ${restarts}`, warnings[wipe]];
    printText([`Redkey ${redkey}`, ...[...lines, ...ending].map((line) => `  ${line}`)].join("\n"));
  }
}

/** The server checks the manifest and fills in its defaults, by a dry run. */
async function previewOf(client: Client, manifest: Redkey): Promise<Preview> {
  const { namespace, name } = manifest.metadata;
  const live = await client.get(Redkey, manifest.metadata);
  const options = { dryRun: true, strict: true };
  const { spec } = await (live
    ? client.update(Redkey, { ...live, spec: manifest.spec }, options)
    : client.create(Redkey, { ...manifest, status: undefined }, options));
  if (spec === undefined) throw new Error(`Redkey ${name} has no spec`);
  const revisions = await client.list(RedkeyConfig, {
    namespace,
    labelSelector: { matchLabels: { [clusterLabel]: name } },
  });
  const own = revisions.filter(
    (one): one is Revision => live !== undefined && controllerOf(one)?.uid === live.metadata.uid && !!one.spec,
  );
  own.sort((left, right) => left.spec.sequence - right.spec.sequence);
  return previewBehind(own, revisionSpecOf(spec, 0), live?.status?.nodes ?? {});
}
