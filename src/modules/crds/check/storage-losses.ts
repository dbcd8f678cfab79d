/** What rewriting a CRD's objects in its storage version would erase. */
import type { Client } from "../../../kube/client/client.ts";
import type { KubeObject } from "../../../kube/objects/object.ts";
import {
  hasWebhook,
  type LiveCrd,
  servedVersionsOf,
  storageVersionOf,
  storedVersionsOf,
  versionOf,
} from "../api/crd.ts";
import { type Report, unverifiedIn } from "../api/finding.ts";
import { dryRunRewrites } from "../conversion/dry-run-rewrites.ts";
import { lostInStorage } from "../diff/versions.ts";
import { gradeFindings } from "../impact/grade.ts";
import { versionCheckOf } from "../impact/version-checks.ts";
import { filteredLister, listProgress, objectLister } from "../observe/objects.ts";
import { scan } from "./scan.ts";

export interface LossOptions {
  readonly isStrict?: boolean;
  readonly progress: (text: string) => void;
}

/**
 * Without a webhook, a rewrite drops the fields that only an earlier version declares. With one, the webhook decides.
 */
export async function checkStorageRewrite(
  client: Client,
  live: LiveCrd,
  { isStrict, progress }: LossOptions,
  isRewritten: (object: KubeObject) => boolean = () => true,
): Promise<Report> {
  const list = filteredLister(objectLister(client, live), isRewritten);
  if (hasWebhook(live)) return { ...(await dryRunRewrites(client, live, list)), lossTokens: {} };
  const [crd, storage] = [live.metadata.name, storageVersionOf(live)];
  const earlier = storedVersionsOf(live).flatMap((name) =>
    name === storage.name ? [] : (versionOf(live, name) ?? []),
  );
  const risks = earlier
    .map((version) => ({ version, findings: lostInStorage(version, storage).map((one) => ({ ...one, crd })) }))
    .filter(({ findings }) => findings.length > 0);
  const readable = risks.filter(({ version }) => version.served);
  const checks = new Map(
    readable.map(({ version, findings }) => [version.name, [versionCheckOf(live, version, storage, findings, false)]]),
  );
  const scanned = await scan(checks, { list, isStrict, onProgress: listProgress(live, progress) });
  const { findings, unverified } = gradeFindings(
    crd,
    readable.flatMap((risk) => risk.findings),
    scanned,
  );
  const message = `keeps fields that ${storage.name} does not, but is not served; serve it, so that its objects can be checked and saved`;
  const hidden = risks.flatMap(({ version }) => (version.served ? [] : [unverifiedIn(crd, version.name, message)]));
  // Read through a version that is not the storage version, a rewrite also drops what that version does not declare.
  const [through = storage] = servedVersionsOf(live);
  const isNarrow = through !== storage && [storage, ...earlier].some((one) => lostInStorage(one, through).length > 0);
  const narrow = isNarrow
    ? [unverifiedIn(crd, storage.name, `is not served, and ${through.name} does not show all that is stored`)]
    : [];
  return { findings, unverified: [...unverified, ...hidden, ...narrow], lossTokens: {} };
}
