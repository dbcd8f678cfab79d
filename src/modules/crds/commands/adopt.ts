/** `keelson crd adopt`: hands CRDs to a Helm release, so that its install, upgrades and rollbacks need no force. */

import { messageOf } from "../../../formats/text.ts";
import type { Client } from "../../../kube/client/client.ts";
import { retryingConflicts } from "../../../kube/client/conflicts.ts";
import { Crd } from "../api/crd.ts";
import type { Release } from "../api/helm-ownership.ts";
import type { InputReader } from "../api/input.ts";
import { type AdoptionStep, decideAdoption, otherOwnerOf, refuseOwnedByOthers } from "../decide/adopt.ts";
import { type Checked, exitCodeOf } from "../decide/stop.ts";
import { deletesOnUninstall, ReleaseRecords } from "../helm/records.ts";
import { previewRelease } from "../preview/release.ts";

export interface AdoptOptions {
  readonly release: Release;
  readonly isForced: boolean;
  readonly isDryRun: boolean;
  /** Gets one line for each CRD as soon as it is done, and one for each warning. */
  readonly onResult: (text: string) => void;
  readonly progress: (text: string) => void;
}

export async function adopt(client: Client, read: InputReader, options: AdoptOptions): Promise<Checked> {
  const { release, isForced, isDryRun, onResult, progress } = options;
  const input = await previewRelease(client, read, { choice: release, command: "adopt", progress });
  const names = input.crds.map(({ metadata }) => metadata.name);
  const observed = await Promise.all(names.map((name) => client.get(Crd, { name })));
  if (!isForced) refuseOwnedByOthers(observed, release);

  const results = {
    "leave-to-helm": "not in the cluster, so Helm will create it",
    "already-adopted": "already adopted",
    adopt: isDryRun ? "would be adopted" : "adopted",
  };
  for (const [index, name] of names.entries()) {
    const planned = decideAdoption(observed[index], release);
    const former = planned.action === "adopt" ? planned.formerRelease : undefined;
    const risk = former && (await deletionRiskFrom(client, former, name));
    const { action } = await retryingConflicts(10, async (isRepeat) => {
      const step = isRepeat ? await planAgain(client, name, options) : planned;
      if (step.action === "adopt") await client.patch(Crd, { name }, "merge", step.patch, { dryRun: isDryRun });
      return step;
    });
    onResult(`${name}: ${results[action]}`);
    if (risk) onResult(`${name}: warning: ${risk}`);
  }
  const { report } = input.release;
  return { report, exitCode: exitCodeOf(report, "error") };
}

/** A conflict means that the CRD has changed, so the plan is made again from its new state. */
async function planAgain(client: Client, name: string, { release, isForced }: AdoptOptions): Promise<AdoptionStep> {
  const live = await client.get(Crd, { name });
  if (live === undefined) throw new Error(`${name} was deleted meanwhile`);
  const owner = isForced ? undefined : otherOwnerOf(live, release);
  if (owner) throw new Error(`${name} now belongs to ${owner}; --force takes it all the same`);
  return decideAdoption(live, release);
}

/** Why the former release could still delete the CRD, if it could. */
async function deletionRiskFrom(client: Client, former: Release, name: string): Promise<string | undefined> {
  const danger = `uninstalling release ${former.namespace}/${former.name} deletes it and all its objects`;
  return new ReleaseRecords(client).latest(former).then(
    (record) =>
      record && deletesOnUninstall(record, name)
        ? `${danger}, as does an upgrade that drops it; first upgrade that release with helm.sh/resource-policy: keep on this CRD`
        : undefined,
    (error: unknown) => `cannot tell whether ${danger}: ${messageOf(error)}`,
  );
}
