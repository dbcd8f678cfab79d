import { isJsonObject, type JsonObject, withoutNulls } from "../../formats/json.ts";
import type { ClusterChoice } from "../../kube/config/locate.ts";
import { specProblem } from "../../kube/objects/custom-kind.ts";
import { KnownKinds } from "../../kube/objects/known-kinds.ts";
import { groupOf, keyOf } from "../../kube/objects/object.ts";
import { Patch } from "../../modules/patches/api/kind.ts";
import { patchKind } from "../../modules/patches/api/schema.ts";
import { kindsUsedBy, leastRoles } from "../../modules/patches/commands/least-roles.ts";
import { describeSkipped, describeStep } from "../../modules/patches/preview/describe.ts";
import { preview } from "../../modules/patches/preview/diff.ts";
import { renderOffline } from "../../modules/patches/preview/render.ts";
import { connected } from "../common/connected.ts";
import { type Format, printObjects, printProgress, printText } from "../common/print.ts";
import { type FileObject, readManifests } from "../input/files.ts";

interface Flags extends ClusterChoice {
  readonly filename?: readonly string[];
  readonly namespace?: string;
  readonly output: Format;
  readonly showSecrets?: boolean;
}

function isPatch({ object: { apiVersion, kind } }: FileObject): boolean {
  return kind === Patch.kind && groupOf({ apiVersion: String(apiVersion) }) === groupOf(Patch);
}

function patchesIn(files: readonly FileObject[], namespace: string): Patch[] {
  return files.filter(isPatch).map(({ object: written, origin }) => {
    // The server drops a field that has no value.
    const object = withoutNulls(written) as JsonObject;
    const { metadata } = object;
    if (!isJsonObject(metadata) || typeof metadata.name !== "string")
      throw new Error(`${origin}: the Patch has no name`);
    const problem = specProblem(patchKind, object);
    if (problem !== undefined) throw new Error(`${origin}: Patch ${metadata.name}: ${problem}`);
    return { ...object, metadata: { ...metadata, namespace: metadata.namespace || namespace } } as unknown as Patch;
  });
}

function somePatchesIn(files: readonly FileObject[], namespace: string): Patch[] {
  const patches = patchesIn(files, namespace);
  if (patches.length === 0) throw new Error("the files hold no Patch");
  return patches;
}

export async function render({ filename = [], namespace = "default", output }: Flags): Promise<void> {
  const files = await readManifests(filename);
  const others = files.filter((file) => !isPatch(file)).map(({ object }) => object);
  const { objects, notes, failures } = await renderOffline(patchesIn(files, namespace), others, namespace);
  printObjects(objects, output);
  for (const line of [...notes, ...failures.map((failure) => `keelson: ${failure}`)]) printProgress(line);
  if (failures.length > 0) process.exitCode = 2;
  else if (objects.length === 0)
    throw new Error("no object in the files is the target of a Patch, or carries a patch annotation");
}

export async function diff(name: string | undefined, flags: Flags): Promise<void> {
  const { filename, showSecrets = false } = flags;
  if ((name === undefined) === (filename === undefined)) throw new Error("give either the name of a Patch or -f");
  const files = await readManifests(filename ?? []);
  await connected(flags, async (client, namespace) => {
    const live = name === undefined ? undefined : await client.get(Patch, { namespace, name });
    if (name !== undefined && live === undefined) throw new Error(`there is no Patch ${namespace}/${name}`);
    let [differs, failed] = [false, false];
    for (const patch of live ? [live] : somePatchesIn(files, namespace)) {
      const title = `Patch ${keyOf(patch.metadata)}`;
      for await (const finding of preview(patch, client)) {
        if (finding.is === "write") printText(describeStep(finding, title, showSecrets));
        else if (finding.is === "skipped") printText(describeSkipped(finding.ref, finding.fields, title));
        else if (finding.is === "note") printProgress(`${title}: ${finding.text}`);
        else printProgress(`keelson: ${title}: ${showSecrets ? finding.failure.detail : finding.failure.message}`);
        differs ||= finding.is === "write";
        failed ||= finding.is === "failure";
      }
    }
    process.exitCode = failed ? 2 : differs ? 1 : 0;
  });
}

export async function rbac(flags: Flags): Promise<void> {
  const files = await readManifests(flags.filename ?? []);
  const kinds = new KnownKinds(files.map(({ object }) => object));
  const unknown = somePatchesIn(files, "default")
    .flatMap(kindsUsedBy)
    .filter((kind) => kinds.find(kind) === undefined);
  // A cluster is welcome but not needed: it tells the default namespace, and the names of kinds that are not built in.
  const namespace = await connected(flags, async (client, chosen) => {
    for (const kind of unknown)
      await client.discovery.resolve(kind).then(
        (found) => kinds.add(found),
        () => undefined,
      );
    return chosen;
  }).catch((error: unknown) => {
    if (flags.kubeconfig !== undefined || flags.context !== undefined) throw error;
    return flags.namespace ?? "default";
  });
  const all = somePatchesIn(files, namespace).map((patch) => ({ patch, ...leastRoles(patch, kinds) }));
  printObjects(
    all.flatMap(({ objects }) => objects),
    flags.output,
  );
  for (const { patch, notes } of all)
    for (const note of notes) printProgress(`Patch ${keyOf(patch.metadata)}: ${note}`);
}
