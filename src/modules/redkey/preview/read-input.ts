/** Reads what a preview starts from. The servers are known only by the Redkey's status. */

import { isJsonObject } from "../../../formats/json.ts";
import { isDnsSubdomain } from "../../../formats/names.ts";
import type { Client } from "../../../kube/client/client.ts";
import { ignoring } from "../../../kube/errors.ts";
import { Pod, Secret } from "../../../kube/objects/kinds.ts";
import { controllerOf } from "../../../kube/objects/object.ts";
import type { BlockedReason } from "../api/blocked-error.ts";
import { clusterLabel, Redkey, RedkeyBackup, RedkeyConfig } from "../api/kind.ts";
import type { Revision } from "../api/revision.ts";
import { revisionSpecOf } from "../api/revision-spec.ts";
import { baseLabels } from "../manifests/labels.ts";
import { restoreSourceOf } from "../observe/backups.ts";
import { certificateIn } from "../observe/certificate.ts";
import { pvcsOf, readObjects } from "../observe/objects.ts";
import { passwordIn } from "../observe/passwords.ts";
import { readPodServices } from "../observe/pod-services.ts";
import { PersistentVolumeClaims, Secrets, Services } from "../observe/watched.ts";
import type { PreviewInput } from "./preview.ts";

/** The API server checks the manifest and fills in its defaults, by a dry run. `given` names the Secrets to be applied with it. */
export async function readPreviewInput(
  client: Client,
  manifest: Redkey,
  given: readonly string[],
): Promise<PreviewInput> {
  const live = await client.get(Redkey, manifest.metadata);
  const options = { dryRun: true, strict: true };
  const checked = await (live
    ? client.update(Redkey, { ...live, spec: manifest.spec }, options)
    : client.create(Redkey, { ...manifest, status: undefined }, options));
  return previewInputOf(client, checked, live, given);
}

/** `checked` is the Redkey as the server would store it, and `live` as it is today. */
export async function previewInputOf(
  client: Client,
  { spec, ...checked }: Redkey,
  live: Redkey | undefined,
  given: readonly string[],
): Promise<PreviewInput> {
  const { namespace, name } = checked.metadata;
  if (spec === undefined) throw new Error(`Redkey ${name} has no spec`);
  const redkey = { ...checked, spec, status: live?.status ?? { phase: "", nodes: {}, closedByDefault: true } };
  const own = { namespace, labelSelector: { matchLabels: baseLabels(name) } };
  const [found, revisions, labelledPods, pvcs, services, backups, secretProblem] = await Promise.all([
    readObjects(redkey, async (kind, ref) => (kind === Secrets ? undefined : client.get(kind, ref))),
    client.list(RedkeyConfig, { namespace, labelSelector: { matchLabels: { [clusterLabel]: name } } }),
    client.list(Pod, own),
    client.list(PersistentVolumeClaims, own),
    spec.externalAccess || live?.spec?.externalAccess ? client.list(Services, own) : [],
    client.list(RedkeyBackup, { namespace }).catch(ignoring(403, 404)),
    secretProblemOf(client, redkey, given),
  ]);
  const source = backups?.find(({ metadata }) => metadata.name === spec.restoreFrom?.backup);
  return {
    ...found,
    redkey,
    labelledPods,
    secretProblem,
    podServices: await readPodServices(
      { redkey, active: { spec: revisionSpecOf(spec, 0) }, objects: found.objects, labelledPods },
      services,
      (ref) => client.get(Services, ref),
    ),
    backups: backups?.filter((backup) => backup.spec.redkey === name),
    restoreSource: restoreSourceOf(spec, source),
    pvcs: pvcsOf(redkey, pvcs),
    revisions: revisions
      .filter((one): one is Revision => controllerOf(one)?.uid === redkey.metadata.uid && one.spec !== undefined)
      .sort((left, right) => left.spec.sequence - right.spec.sequence),
  };
}

export function secretNamesOf({ auth, users = [], tls }: PreviewInput["redkey"]["spec"]): (string | undefined)[] {
  return [auth?.secret, tls?.secretName, ...users.map(({ passwordSecret }) => passwordSecret)];
}

/** A Secret that is given with the manifest, or that the user may not read, is assumed to be valid. */
export async function secretProblemOf(
  client: Client,
  { metadata, spec }: PreviewInput["redkey"],
  given: readonly string[],
): Promise<BlockedReason | undefined> {
  const { namespace } = metadata;
  const check = async (
    name: string | undefined,
    read: (name: string, secret?: Secret) => unknown,
  ): Promise<unknown> => {
    if (!name || given.includes(name)) return undefined;
    const reading = isDnsSubdomain(name) ? client.get(Secret, { namespace, name }) : Promise.resolve(undefined);
    return reading.then((secret) => read(name, secret), ignoring(403));
  };
  const results = await Promise.all([
    check(spec.auth?.secret, passwordIn),
    ...(spec.users ?? []).map((user) =>
      check(user.passwordSecret, (name, secret) => passwordIn(name, secret, `user ${user.name}`)),
    ),
    check(spec.tls?.secretName, (name, secret) => certificateIn(name, secret, metadata, Date.now())),
  ]);
  return results.find((result): result is BlockedReason => isJsonObject(result) && "reason" in result);
}
