/** Tests whether the API server can use a CRD's conversion webhook, by listing objects in each version. */

import { Deadline, pause } from "../../../kube/async/timing.ts";
import type { Client } from "../../../kube/client/client.ts";
import { hasCode } from "../../../kube/errors.ts";
import { change } from "../api/change.ts";
import { type Crd, resourceOf, servedVersionsOf } from "../api/crd.ts";
import { describeRequestError } from "../api/errors.ts";
import type { Finding } from "../api/finding.ts";

interface ReadOptions {
  /** Reads every page, and not only the first. */
  readonly readsAll: boolean;
  readonly waitsForCa: boolean;
}

/** How long a CA injector gets to fill in its bundle. */
const graceMs = 10_000;

/** One finding for each served version through which objects cannot be read. */
export async function unreadableVersions(client: Client, crd: Crd, options: ReadOptions): Promise<Finding[]> {
  const giveUpAtMs = performance.now() + (options.waitsForCa ? graceMs : 0);
  const findings: Finding[] = [];
  for (const { name: version } of servedVersionsOf(crd)) {
    let failure = await failureToRead(client, crd, version, options);
    while (failure !== undefined && performance.now() < giveUpAtMs) {
      await pause(500, undefined);
      failure = await failureToRead(client, crd, version, options);
    }
    if (failure !== undefined)
      findings.push({
        ...change("webhook-unreachable", `cannot be read: ${failure}`),
        crd: crd.metadata.name,
        version,
      });
  }
  return findings;
}

/** A forbidden list is no failure of the webhook. */
async function failureToRead(
  client: Client,
  crd: Crd,
  version: string,
  { readsAll }: ReadOptions,
): Promise<string | undefined> {
  const deadline = new Deadline(undefined, 30_000, () => new Error("the server gives no answer"));
  try {
    const pages = client.with({ signal: deadline.signal }).pages(resourceOf(crd, version), { metadataOnly: true });
    while (!(await pages.next()).done && readsAll) deadline.restart();
    return undefined;
  } catch (error) {
    return hasCode(error, 403) ? undefined : describeRequestError(error);
  } finally {
    deadline.end();
  }
}
