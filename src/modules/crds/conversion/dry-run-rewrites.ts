/** Finds what rewriting objects in the storage version would lose, by server-side dry runs through the webhook. */
import type { JsonObject } from "../../../formats/json.ts";
import { inParallel } from "../../../kube/async/parallel.ts";
import type { Client } from "../../../kube/client/client.ts";
import { ignoring } from "../../../kube/errors.ts";
import { type KubeObject, keyOf } from "../../../kube/objects/object.ts";
import { type Crd, resourceOf, storageVersionOf, storedVersionsOf } from "../api/crd.ts";
import { describeRequestError } from "../api/errors.ts";
import { type CheckResult, type Unverified, unverifiedIn } from "../api/finding.ts";
import type { ObjectLister } from "../observe/objects.ts";
import { ConversionLosses } from "./losses.ts";
import { missingFrom, missingMetadata } from "./missing-values.ts";

export async function dryRunRewrites(client: Client, live: Crd, list: ObjectLister): Promise<CheckResult> {
  const storage = storageVersionOf(live);
  const losses = new ConversionLosses(live);
  const unverified: Unverified[] = [];
  const addUnverified = (version: string, message: string): number =>
    unverified.push(unverifiedIn(live.metadata.name, version, message));
  if (!storage.served)
    addUnverified(storage.name, "is not served, so objects would be converted on their way to it; serve it");
  const stored = storedVersionsOf(live);
  for (const version of live.spec.versions.filter((one) => one !== storage && stored.includes(one.name))) {
    if (!version.served) {
      addUnverified(
        version.name,
        "may hold objects, but is not served; serve it, so that they can be checked and saved",
      );
      continue;
    }
    const refusals: string[] = [];
    const dryRun = async (object: KubeObject): Promise<void> => {
      const { metadata } = object;
      const result = await client
        .patch(resourceOf(live, version.name), metadata, "merge", {}, { dryRun: true })
        .catch(ignoring(404))
        .catch((error: unknown) => void refusals.push(`${keyOf(metadata)}: ${describeRequestError(error)}`));
      // One that has been written since is in the storage version already.
      if (result?.metadata.resourceVersion !== metadata.resourceVersion) return;
      const [before, after] = [object, result] as unknown as [JsonObject, JsonObject];
      const missing = [...missingFrom(before, after), ...missingMetadata(before, after)];
      losses.add(version, before, missing, `does not survive its conversion to the storage version ${storage.name}`);
    };
    try {
      for await (const { items } of list(version.name)) await inParallel(items, dryRun);
    } catch (error) {
      addUnverified(version.name, `cannot be listed: ${describeRequestError(error)}`);
    }
    if (refusals.length > 0)
      addUnverified(
        version.name,
        `the rewrite of ${refusals.length} objects cannot be tried: ${refusals.slice(0, 3).join("; ")}`,
      );
  }
  return { findings: losses.findings(), unverified };
}
