import { isJsonObject } from "../../formats/json.ts";
import { Informers } from "../../kube/cache/informers.ts";
import type { ClusterChoice } from "../../kube/config/locate.ts";
import { keyOf } from "../../kube/objects/object.ts";
import { Redkey } from "../../modules/redkey/api/kind.ts";
import { type Preview, preview } from "../../modules/redkey/preview/preview.ts";
import { readPresent } from "../../modules/redkey/preview/read-input.ts";
import { slotMapOf } from "../../modules/redkey/status/slot-map.ts";
import { connected } from "../common/connected.ts";
import { type Format, printData, printTable, printText } from "../common/print.ts";
import { readManifests } from "../input/files.ts";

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
  const { phase, status: operation, substatus, slotsMoved = 0, slotsToMove, lastLoss, conditions = [] } = found;
  const doing = [operation !== phase && operation, substatus?.status].filter(Boolean).join(", ");
  const { rows, slotMap } = slotMapOf(found);
  printText(`Redkey ${key}: ${phase}${doing && ` (${doing})`}`);
  if (rows.length > 0) printTable([["SHARD", "PRIMARY", "IP", "SLOTS", "REPLICAS"], ...rows]);
  if (slotMap !== undefined) printText(`Slots: ${slotMap}`);
  if (slotsToMove && phase !== "Ready") printText(`Moved: ${slotsMoved} of ${slotsToMove} slots`);
  for (const { type, status: holds, reason, message } of conditions) {
    const isBad =
      type === "Evacuating" ||
      (holds === "False" && !["Error", "ConfigPending"].includes(type) && (type !== "Ready" || message !== ""));
    if (isBad) printText(`${type}: ${message || reason}`);
  }
  if (lastLoss) printText(`Keys lost at ${lastLoss.time}: ${lastLoss.message}`);
  if (isOneOfMany) process.stdout.write("\n");
}

export async function plan(flags: Flags & { filename: string[] }): Promise<void> {
  const manifests = await readManifests(flags.filename);
  const files = manifests.filter(
    ({ object }) => object.kind === Redkey.kind && object.apiVersion === Redkey.apiVersion,
  );
  const secrets = manifests.flatMap(({ object: { kind, metadata } }) =>
    kind === "Secret" && isJsonObject(metadata) ? [metadata] : [],
  );
  if (files.length === 0) throw new Error("the files hold no Redkey");
  const all = await connected(flags, async (client, fallback) => {
    const previews: ({ redkey: string } & Preview)[] = [];
    for (const { object, origin } of files) {
      const { metadata } = object;
      if (!isJsonObject(metadata) || typeof metadata.name !== "string")
        throw new Error(`${origin}: the Redkey has no name`);
      const ref = { name: metadata.name, namespace: String(metadata.namespace || fallback) };
      const present = await readPresent(client, { ...object, metadata: ref } as unknown as Redkey);
      const bringsSecret = secrets.some(
        ({ name, namespace }) => name === present.redkey.spec.auth?.secret && (namespace || fallback) === ref.namespace,
      );
      previews.push({
        redkey: keyOf(ref),
        ...preview(bringsSecret ? { ...present, passwordProblem: undefined } : present),
      });
    }
    return previews;
  });
  if (all.some(({ wipe, refusal }) => wipe !== "none" || refusal !== undefined)) process.exitCode = 1;
  else if (all.some(({ unverified }) => unverified !== undefined)) process.exitCode = 3;
  if (flags.output) return printData(all, flags.output);
  const warnings = {
    certain: "WIPES DATA: every key is lost",
    possible: "MAY WIPE DATA: if the pods have to be replaced after all, Recreate loses every key",
    none: "No key is lost",
  };
  for (const { redkey, steps, restarts, wipe, refusal, unverified } of all) {
    const lines = steps.map((step, index) => `${index + 1}. ${step}`);
    const obstacle = refusal ? `REFUSED: ${refusal}` : unverified && `NOT VERIFIED: ${unverified}`;
    const outcome = steps.length === 0 ? ["Nothing changes on the servers"] : [`Restarts: ${restarts}`, warnings[wipe]];
    const ending = obstacle ? [obstacle, ...(wipe === "none" ? [] : [warnings[wipe]])] : outcome;
    printText([`Redkey ${redkey}`, ...[...lines, ...ending].map((line) => `  ${line}`)].join("\n"));
  }
}
