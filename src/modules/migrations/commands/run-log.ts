/** The log of a workload's current or last migration, for `keelson ui`. It is withheld unless it can be masked. */
import { buffer } from "node:stream/consumers";
import type { Client } from "../../../kube/client/client.ts";
import { resourcePath } from "../../../kube/client/paths.ts";
import { ApiError, hasCode } from "../../../kube/errors.ts";
import { Pod, Secret } from "../../../kube/objects/kinds.ts";
import { fieldSetOf, managedFieldsOf } from "../../../kube/objects/managed-fields.ts";
import { secretText } from "../../../kube/objects/secret-data.ts";
import { readable } from "../../../runtime/status/detail.ts";
import { jobUidOf, migrationContainer } from "../api/job-metadata.ts";
import { failedContainerOf } from "../job/failure-message.ts";
import { literalCredentialsOf, maskSecrets, secretsUsedBy } from "../job/mask-secrets.ts";
import { containerStatusesOf, newestFirst } from "../job/progress.ts";
import type { ObservedJob } from "../observe/observe.ts";

export type RunLog =
  | { readonly is: "shown"; readonly text: string; readonly command: string; readonly isCut: boolean }
  | { readonly is: "none" | "forbidden" | "withheld"; readonly message: string; readonly command?: string };

const tailLines = 500;
const limitBytes = 2 ** 20;

export async function readRunLog(client: Client, job: ObservedJob | undefined): Promise<RunLog> {
  if (job === undefined) return { is: "none", message: "There is no Job now, so there is no log." };
  if (job.pods === undefined) return { is: "forbidden", message: "You may not list pods in this namespace." };
  const [pod] = newestFirst(job.pods.filter((one) => jobUidOf(one) === job.object.metadata.uid));
  if (pod === undefined) return { is: "none", message: `Job ${job.object.metadata.name} has no pod.` };
  const { namespace, name } = pod.metadata;
  const container = failedContainerOf([pod])?.container ?? currentContainerOf(pod);
  const command = `kubectl logs ${name} -c ${container} -n ${namespace}`;
  const request = {
    method: "GET",
    action: `read the log of pod ${name}`,
    path: resourcePath(Pod, namespace, name, "log"),
    query: { container, tailLines, limitBytes },
  } as const;
  const bytes = await client.stream(request, buffer).catch((error: unknown) => {
    if (error instanceof ApiError) return error;
    throw error;
  });
  if (bytes instanceof ApiError)
    return { is: hasCode(bytes, 403) ? "forbidden" : "none", message: `Could not ${bytes.message}`, command };

  // The Secrets are read after the log, so that a value that changes in between is noticed.
  const values = await secretValuesOf(client, pod);
  if (typeof values === "string")
    return { is: "withheld", message: `${values}, so its values cannot be masked.`, command };
  const isOverLimit = bytes.length >= limitBytes;
  // Half of a value would not be recognised, so a line that the limit has cut is dropped.
  const whole = (isOverLimit ? bytes.subarray(0, bytes.lastIndexOf("\n") + 1) : bytes).toString();
  const isCut = isOverLimit || whole.split("\n").length > tailLines;
  return { is: "shown", text: maskSecrets(whole, values), command, isCut };
}

/** The init container that is running, if the migration's own has not started. */
function currentContainerOf({ spec, status }: Pod): string {
  const isStep = (name: string): boolean =>
    spec.initContainers?.some((one) => one.name === name && one.restartPolicy !== "Always") === true;
  const running = containerStatusesOf(status).find(({ name, state }) => state?.running && isStep(name));
  return running?.name ?? migrationContainer;
}

/** Resolves to the values that the pod was given, or to a clause that says why they are not known. */
async function secretValuesOf(client: Client, { metadata, spec }: Pod): Promise<string[] | string> {
  const values = literalCredentialsOf(spec);
  for (const { name, isOptional } of secretsUsedBy(spec)) {
    const read = await readable(client.get(Secret, { namespace: metadata.namespace, name }));
    if (read.is !== "read") return `The pod uses Secret ${name}, which you may not read`;
    const secret = read.value;
    if (secret === undefined && isOptional) continue;
    if (secret === undefined) return `The pod uses Secret ${name}, which does not exist now`;
    if (lastDataWriteMs(secret) > Date.parse(metadata.creationTimestamp))
      return `Secret ${name} has changed since the pod was created`;
    values.push(...Object.keys(secret.data ?? {}).map((key) => secretText(secret, key)));
  }
  return values;
}

function lastDataWriteMs(secret: Secret): number {
  const writes = managedFieldsOf(secret).filter((entry) =>
    ["f:data", "f:stringData"].some((key) => key in fieldSetOf(entry)),
  );
  const times = [secret.metadata.creationTimestamp, ...writes.map(({ time }) => String(time))];
  return Math.max(...times.map((time) => Date.parse(time) || 0));
}
