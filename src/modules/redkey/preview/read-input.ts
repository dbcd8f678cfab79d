/** Reads what a preview starts from. The servers are known only by the Redkey's status. */
import { isDnsSubdomain } from "../../../formats/names.ts";
import type { Client } from "../../../kube/client/client.ts";
import { hasCode } from "../../../kube/errors.ts";
import { Pod, Secret } from "../../../kube/objects/kinds.ts";
import { controllerOf } from "../../../kube/objects/object.ts";
import { clusterLabel, Redkey, RedkeyConfig } from "../api/kind.ts";
import type { Revision } from "../api/revision.ts";
import { baseLabels } from "../manifests/labels.ts";
import { passwordIn, pvcsOf, readObjects } from "../observe/objects.ts";
import { PersistentVolumeClaims } from "../observe/watched.ts";
import type { PreviewInput } from "./preview.ts";

/** The API server checks the manifest and fills in its defaults, by a dry run. */
export async function readPreviewInput(client: Client, manifest: Redkey): Promise<PreviewInput> {
  const { namespace, name } = manifest.metadata;
  const live = await client.get(Redkey, manifest.metadata);
  const options = { dryRun: true, strict: true };
  const { spec, ...checked } = await (live
    ? client.update(Redkey, { ...live, spec: manifest.spec }, options)
    : client.create(Redkey, { ...manifest, status: undefined }, options));
  if (spec === undefined) throw new Error(`Redkey ${name} has no spec`);
  const redkey = { ...checked, spec, status: live?.status ?? { phase: "", nodes: {}, closedByDefault: true } };
  const own = { namespace, labelSelector: { matchLabels: baseLabels(name) } };
  const [found, revisions, labelledPods, pvcs, passwordProblem] = await Promise.all([
    readObjects(redkey, async (kind, ref, key) => (key === "secret" ? undefined : client.get(kind, ref))),
    client.list(RedkeyConfig, { namespace, labelSelector: { matchLabels: { [clusterLabel]: name } } }),
    client.list(Pod, own),
    client.list(PersistentVolumeClaims, own),
    passwordProblemOf(client, namespace, spec.auth?.secret),
  ]);
  return {
    ...found,
    redkey,
    labelledPods,
    passwordProblem,
    pvcs: pvcsOf(redkey, pvcs),
    revisions: revisions
      .filter((one): one is Revision => controllerOf(one)?.uid === redkey.metadata.uid && one.spec !== undefined)
      .sort((left, right) => left.spec.sequence - right.spec.sequence),
  };
}

/** A Secret that the user may not read is assumed to be valid. */
async function passwordProblemOf(
  client: Client,
  namespace?: string,
  name?: string,
): Promise<PreviewInput["passwordProblem"]> {
  if (!name) return undefined;
  try {
    const password = passwordIn(name, isDnsSubdomain(name) ? await client.get(Secret, { namespace, name }) : undefined);
    return typeof password === "string" ? undefined : password;
  } catch (error) {
    if (hasCode(error, 403)) return undefined;
    throw error;
  }
}
