/** Writes a workload's record and state. */

import { sameJson } from "../../../formats/json.ts";
import type { Client, WriteOptions } from "../../../kube/client/client.ts";
import { ignoring } from "../../../kube/errors.ts";
import { ConfigMap } from "../../../kube/objects/kinds.ts";
import { controlledBy, keyOf } from "../../../kube/objects/object.ts";
import { NotStoredError } from "../../../runtime/status/write-errors.ts";
import { ownerAnnotations } from "../api/ownership.ts";
import { type Profile, profileKey } from "../api/profile.ts";
import {
  type ConfigMapData,
  contentOf,
  type MigrationRecord,
  type MigrationState,
  recordData,
  type StoredConfigMap,
  stateData,
  withData,
} from "../api/stored.ts";
import { childNames, type Workload } from "../api/workload.ts";
import { unresolvedFailures } from "../history/inheritance.ts";
import type { Observed } from "../observe/observe.ts";

interface Content {
  readonly workload: Workload;
  /** What is there now. */
  readonly stored: StoredConfigMap<unknown>;
  readonly name: string;
  readonly profile: Profile;
  readonly data: ConfigMapData;
  /** It is kept from the garbage collector, for a later workload of the same name. */
  readonly isKept: boolean;
}

/** Like `saveState`, resolves to the ConfigMap, or to `undefined` if nothing changed. A dry run is always sent. */
export function saveRecord(
  client: Client,
  { workload, plan, record: stored }: Observed,
  profile: Profile,
  record: MigrationRecord,
  options: WriteOptions = {},
): Promise<ConfigMap | undefined> {
  const isKept = Boolean(record.retired?.length) || (plan.is === "valid" && plan.afterRun !== undefined);
  const content = { workload, stored, name: childNames(workload).record, profile, data: recordData(record), isKept };
  return save(client, content, options);
}

export function saveState(
  client: Client,
  { workload, state: stored }: Observed,
  profile: Profile,
  state: MigrationState,
  options: WriteOptions = {},
): Promise<ConfigMap | undefined> {
  const hasFailed = unresolvedFailures(state.history).length > 0 || state.reason === "SameMigrationFailed";
  const isKept = profile.name === "generic" && hasFailed;
  const content = { workload, stored, name: childNames(workload).state, profile, data: stateData(state), isKept };
  return save(client, content, options);
}

async function save(client: Client, content: Content, options: WriteOptions): Promise<ConfigMap | undefined> {
  const saved = await write(client, content, options);
  const altered = saved && Object.keys(content.data).find((key) => saved.data?.[key] !== content.data[key]);
  if (saved === undefined || altered === undefined) return saved;
  throw new NotStoredError(`save ConfigMap ${keyOf(saved.metadata)}: a mutating webhook changed its "${altered}" key`);
}

/**
 * Uses create and update, because the Role of OpenFGA's operator does not allow apply. Other writers' keys are kept.
 * Labels alone are never a reason to write, since a webhook may rewrite them each time.
 */
async function write(client: Client, content: Content, options: WriteOptions): Promise<ConfigMap | undefined> {
  const { workload, stored, name, profile, isKept } = content;
  const { found } = stored;
  const isOurs = contentOf(stored) !== undefined;
  const data = withData(isOurs ? found?.data : {}, content.data);
  const labels = { ...found?.metadata.labels, ...profile.labels, [profileKey]: profile.name };
  const annotations = { ...found?.metadata.annotations, ...ownerAnnotations(workload) };
  const ownership = isKept ? { ownerReferences: [], annotations } : { ownerReferences: [controlledBy(workload)] };
  if (found === undefined) {
    const metadata = { name, namespace: workload.metadata.namespace, labels, ...ownership };
    return client.create(ConfigMap, { metadata, data }, options);
  }
  if (isOurs && sameJson(data, found.data) && !options.dryRun) return undefined;
  // A dry run only asks whether the write is allowed, so it should not conflict with a write by the gate.
  const resourceVersion = options.dryRun ? undefined : found.metadata.resourceVersion;
  const update = (changes: object): Promise<ConfigMap> => {
    const metadata = { ...found.metadata, managedFields: undefined, resourceVersion, labels, ...changes };
    return client.update(ConfigMap, { ...found, metadata, data }, options);
  };
  const hasOwner = Boolean(found.metadata.ownerReferences?.length);
  if (isOurs && hasOwner !== isKept) return update({});
  // Some clusters, OpenShift among them, let only those who may delete an object change its owner.
  return (await update(ownership).catch(ignoring(403))) ?? update({ annotations });
}

/** Changes some keys. It fails with 409 if the ConfigMap has changed since it was read. */
export async function updateData(client: Client, found: ConfigMap, changes: ConfigMapData): Promise<void> {
  await client.update(ConfigMap, { ...found, data: withData(found.data, changes) });
}
