import { text } from "node:stream/consumers";
import { tailBytes } from "../../../formats/text.ts";
import type { Client } from "../../../kube/client/client.ts";
import { resourcePath } from "../../../kube/client/paths.ts";
import { ApiError } from "../../../kube/errors.ts";
import { Pod } from "../../../kube/objects/kinds.ts";
import type { Report } from "../api/report.ts";
import { cleanOutput, failedContainerOf } from "../job/failure-message.ts";
import type { Observed } from "../observe/observe.ts";

const logLines = 20;

/** The end of the failed container's log, read with the user's own permissions, or a line on why it cannot be read. */
export async function failureLog(
  client: Client,
  { job }: Observed,
  { phase, reason }: Report,
): Promise<string | undefined> {
  const hasFailed = phase === "Failed" || reason === "PodFailed" || reason === "MigrationStuck";
  const failed = hasFailed ? failedContainerOf(job?.pods) : undefined;
  if (failed === undefined) return undefined;
  const { namespace, name } = failed.pod.metadata;
  const request = {
    method: "GET",
    action: `read the log of pod ${name}`,
    path: resourcePath(Pod, namespace, name, "log"),
    query: { container: failed.container, tailLines: logLines, limitBytes: 2 ** 20 },
  } as const;
  try {
    const log = cleanOutput(await client.stream(request, text));
    return log === "" ? `The log of pod ${name} is empty.` : `The end of its log:\n${tailBytes(log, 8192)}`;
  } catch (error) {
    if (!(error instanceof ApiError)) throw error;
    return `Could not ${error.message}`;
  }
}
