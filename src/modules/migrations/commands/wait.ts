import { messageOf } from "../../../formats/text.ts";
import { Deadline, pause } from "../../../kube/async/timing.ts";
import type { Client } from "../../../kube/client/client.ts";
import { isOutage } from "../../../kube/errors.ts";
import { keyOf } from "../../../kube/objects/object.ts";
import { migrationStatus, observeTarget, type StatusWithLog, type Target, withLog } from "./inspect.ts";

export interface WaitOptions {
  readonly timeoutMs: number;
  /** Called whenever the phase or the message changes. */
  onProgress(line: string): void;
}

const pollMs = 1000;

/** Polls until the migration has succeeded, failed or is blocked. It rides out an outage of the API server. */
export async function waitForMigration(
  client: Client,
  target: Target,
  { timeoutMs, onProgress }: WaitOptions,
): Promise<StatusWithLog> {
  let latest = await migrationStatus(client, target);
  let { message } = latest.status;
  let lastLine = "";
  const deadline = new Deadline(undefined, timeoutMs, () => new Error("timed out"));
  const { signal } = deadline;
  try {
    while (latest.status.phase === "Pending" || latest.status.phase === "Running") {
      const line = `${latest.status.phase}: ${message}`;
      if (line !== lastLine) onProgress(line);
      lastLine = line;
      await pause(pollMs, signal);
      if (signal.aborted) throw new Error(`timed out waiting for ${target.kind} ${keyOf(target)}: ${message}`);
      try {
        latest = withLog(client, await observeTarget(client.with({ signal }), target));
        message = latest.status.message;
      } catch (error) {
        if (isOutage(error)) message = messageOf(error);
        else if (!signal.aborted) throw error;
      }
    }
    return latest;
  } finally {
    deadline.end();
  }
}
