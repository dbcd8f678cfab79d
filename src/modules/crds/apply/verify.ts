/** Whether the API server can work with a conversion webhook, which shows only once it has the CRD. */
import type { Client } from "../../../kube/client.ts";
import { hasCode } from "../../../kube/errors.ts";
import { Deadline, pause } from "../../../kube/timing.ts";
import { type Crd, resourceOf, servedOf } from "../crd.ts";
import { refusalText } from "../refusal.ts";

/** For a CA injector to fill in its bundle. */
const graceMs = 10_000;

/** The served versions through which the objects cannot all be read, each with the reason. */
export async function unreadableVersions(client: Client, crd: Crd, waitsForCa: boolean): Promise<Map<string, string>> {
  const giveUpAtMs = performance.now() + (waitsForCa ? graceMs : 0);
  const failures = new Map<string, string>();
  for (const { name } of servedOf(crd)) {
    for (;;) {
      const failure = await failureToRead(client, crd, name);
      if (failure === undefined) break;
      if (performance.now() >= giveUpAtMs) {
        failures.set(name, failure);
        break;
      }
      await pause(500, undefined);
    }
  }
  return failures;
}

/** A list that is forbidden says nothing of the webhook. */
async function failureToRead(client: Client, crd: Crd, version: string): Promise<string | undefined> {
  const deadline = new Deadline(undefined, 30_000, () => new Error("the server gives no answer"));
  try {
    const pages = client.with({ signal: deadline.signal }).pages(resourceOf(crd, version), { metadataOnly: true });
    for await (const _ of pages) deadline.restart();
    return undefined;
  } catch (error) {
    return hasCode(error, 403) ? undefined : refusalText(error);
  } finally {
    deadline.end();
  }
}
