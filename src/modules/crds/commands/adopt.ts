/** Hands CRDs to a Helm release, so that its install, upgrades and rollbacks need no force. Their specs stay as they are. */
import { type JsonObject, sameJson } from "../../../formats/json.ts";
import { messageOf } from "../../../formats/text.ts";
import type { Client } from "../../../kube/client/client.ts";
import { retryingConflicts } from "../../../kube/client/conflicts.ts";
import { entriesOf, fieldsOf, leavesOf, merged } from "../../../kube/objects/managed-fields.ts";
import { Crd, type LiveCrd } from "../api/crd.ts";
import { helmManager, marksOf, type Release, releaseOf } from "../api/helm-ownership.ts";
import { deletesOnUninstall, Records } from "../helm/records.ts";

export interface AdoptOptions {
  readonly release: Release;
  readonly isForced: boolean;
  readonly isDryRun: boolean;
  readonly say: (text: string) => void;
}

export async function adopt(client: Client, names: readonly string[], options: AdoptOptions): Promise<void> {
  const { release, isForced, isDryRun, say } = options;
  const found = await Promise.all(names.map(async (name) => ({ name, live: await client.get(Crd, { name }) })));
  const taken = found.flatMap(({ name, live }) => {
    const rival = live && rivalOf(live, release);
    return rival ? [`${name} belongs to ${rival}`] : [];
  });
  if (taken.length > 0 && !isForced)
    throw new Error(`nothing was adopted: ${taken.join("; ")}. --force takes them all the same`);
  for (const { name, live } of found) {
    if (live === undefined) {
      say(`${name}: not in the cluster, so Helm will create it`);
      continue;
    }
    const former = releaseOf(live);
    const danger = former && !sameJson(former, release) ? await dangerFrom(client, former, name) : undefined;
    const isChanged = await handOver(client, live, options);
    say(`${name}: ${isChanged ? `${isDryRun ? "would be " : ""}adopted` : "already adopted"}`);
    if (danger) say(`${name}: warning: ${danger}`);
  }
}

function rivalOf(live: LiveCrd, release: Release): string | undefined {
  const former = releaseOf(live);
  if (former) return sameJson(former, release) ? undefined : `release ${former.namespace}/${former.name}`;
  const keys = Object.keys({ ...live.metadata.labels, ...live.metadata.annotations });
  return keys.some((key) => /^(olm\.|operators\.coreos\.com\/|operatorframework\.io\/)/.test(key)) ? "OLM" : undefined;
}

async function dangerFrom(client: Client, former: Release, name: string): Promise<string | undefined> {
  const danger = `uninstalling release ${former.namespace}/${former.name} deletes it and all its objects`;
  return new Records(client).latest(former).then(
    (record) =>
      record && deletesOnUninstall(record, name)
        ? `${danger}, as does an upgrade that drops it; first upgrade that release with helm.sh/resource-policy: keep on this CRD`
        : undefined,
    (error: unknown) => `cannot tell whether ${danger}: ${messageOf(error)}`,
  );
}

function handOver(client: Client, first: LiveCrd, { release, isDryRun }: AdoptOptions): Promise<boolean> {
  return retryingConflicts(10, async (isRepeat) => {
    const live = isRepeat ? await client.get(Crd, first.metadata) : first;
    if (live === undefined) throw new Error(`${first.metadata.name} was deleted meanwhile`);
    const entries = entriesOf(live);
    const owners = entries.filter(ownsSpec);
    const isHelms = ({ manager, operation }: JsonObject): boolean => manager === helmManager && operation === "Apply";
    if (sameJson(releaseOf(live), release) && owners.every(isHelms)) return false;
    const joined = entries.filter((entry) => owners.includes(entry) || isHelms(entry));
    const others = entries.filter((entry) => !joined.includes(entry));
    const managedFields =
      joined.length > 0 ? [{ ...merged(joined), manager: helmManager, operation: "Apply" }, ...others] : undefined;
    const metadata = { ...marksOf(release), resourceVersion: live.metadata.resourceVersion, managedFields };
    await client.patch(Crd, first.metadata, "merge", { metadata }, { dryRun: isDryRun });
    return true;
  });
}

/** A CA injector must keep its own entry, or Helm's next apply would remove the bundle. */
function ownsSpec(entry: JsonObject): boolean {
  return leavesOf(fieldsOf(entry)).some(
    (path) => path.startsWith(".spec.") && !path.endsWith(".clientConfig.caBundle"),
  );
}
