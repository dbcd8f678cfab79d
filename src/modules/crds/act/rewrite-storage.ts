import { inParallel } from "../../../kube/async/parallel.ts";
import { pause } from "../../../kube/async/timing.ts";
import type { Client } from "../../../kube/client/client.ts";
import { ignoring } from "../../../kube/errors.ts";
import { type KubeObject, keyOf } from "../../../kube/objects/object.ts";
import { Crd, type LiveCrd, servedResourceOf, storageVersionOf } from "../api/crd.ts";
import { describeRequestError } from "../api/errors.ts";
import { objectRefs } from "../observe/objects.ts";
import { repairObject } from "./repair-managed-fields.ts";

export interface RewriteOptions {
  /** Objects to rewrite each second. */
  readonly qps: number;
  readonly progress: (text: string) => void;
}

/** An API server that has not seen the new storage version yet would store objects in the old one. */
const settleMs = 10_000;

/** Stores every object in the storage version, and then drops the other versions from `status.storedVersions`. */
export async function rewriteStorage(client: Client, crd: LiveCrd, options: RewriteOptions): Promise<void> {
  const [{ name }, storage] = [crd.metadata, storageVersionOf(crd).name];
  options.progress(`Waiting ${settleMs / 1000} s for every API server to store ${storage}.`);
  await pause(settleMs, undefined);
  await unchanged(client, crd);
  const failures = await rewriteObjects(client, crd, options);
  if (failures.length > 0)
    throw new Error(
      `${failures.length} objects could not be rewritten, so status.storedVersions is as it was: ${failures.slice(0, 5).join("; ")}`,
    );
  const { resourceVersion } = (await unchanged(client, crd)).metadata;
  const patch = { metadata: { resourceVersion }, status: { storedVersions: [storage] } };
  await client.patch(Crd, { name }, "merge", patch, { subresource: "status" });
  options.progress(`${name} is stored as ${storage} alone.`);
}

async function unchanged(client: Client, { metadata }: LiveCrd): Promise<LiveCrd> {
  const now = await client.get(Crd, metadata);
  if (now?.metadata.uid !== metadata.uid || now.metadata.generation !== metadata.generation)
    throw new Error(`${metadata.name} was changed meanwhile, so status.storedVersions is as it was; run this again`);
  return now;
}

/** Resolves to the failures. All names are read first, because a slow run would outlive the list's snapshot. */
async function rewriteObjects(client: Client, crd: LiveCrd, { qps, progress }: RewriteOptions): Promise<string[]> {
  const [resource, refs] = [servedResourceOf(crd), await objectRefs(client, crd)];
  const failures: string[] = [];
  const startMs = performance.now();
  await inParallel(refs, async (ref, index) => {
    await pause(startMs + (index * 1000) / qps - performance.now(), undefined);
    // An empty patch is stored only if the encoding changes, so a repeat writes nothing.
    const rewrite = (): Promise<KubeObject | undefined> =>
      client.patch(resource, ref, "merge", {}).catch(ignoring(404));
    await repairObject(client, crd, rewrite, (version) => version !== storageVersionOf(crd).name).catch(
      (error: unknown) => failures.push(`${keyOf(ref)}: ${describeRequestError(error)}`),
    );
    if ((index + 1) % 200 === 0) progress(`${index + 1} of ${refs.length} objects rewritten`);
  });
  return failures;
}
