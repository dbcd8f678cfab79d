/** Checks that each install has ready pods, and explains why if it has not. */

import type { LabelSelector } from "../../../formats/selector.ts";
import { tailBytes } from "../../../formats/text.ts";
import type { Client } from "../../../kube/client/client.ts";
import { Pod } from "../../../kube/objects/kinds.ts";
import { findCondition } from "../../../runtime/status/conditions.ts";
import { type Finding, fail, ok, warn } from "./finding.ts";
import type { Install } from "./install.ts";

export async function checkPods(client: Client, install: Install): Promise<Finding[]> {
  const { deployment, key, namespace, modules, scope, problem } = install;
  if (problem !== undefined) return [fail(`${key} has a bad flag: ${problem}`, "Correct its arguments")];
  const { replicas = 1, selector } = deployment.spec;
  if (replicas === 0) return [fail(`${key} is scaled to 0`, "Raise the chart's replicaCount")];
  const all = await client.list(Pod, { namespace, labelSelector: selector as LabelSelector });
  const pods = all.filter(({ metadata, status }) => !metadata.deletionTimestamp && status?.phase !== "Failed");
  const unready = pods.filter((pod) => findCondition(pod, "Ready")?.status !== "True");
  const ready = pods.length - unready.length;
  const count = `${key} has ${ready} of ${replicas} pods ready`;
  if (ready >= replicas && unready.length === 0)
    return [ok(`${count}; it runs ${modules.join(", ")} in ${scope === "all" ? "every namespace" : scope.join(", ")}`)];

  const refusal = deployment.status?.conditions?.find(({ type }) => type === "ReplicaFailure")?.message;
  const describe = `kubectl describe deployment ${deployment.metadata.name} -n ${namespace}`;
  const [cause, fix] = unready[0]
    ? whyNotReady(unready[0])
    : [refusal ?? "its pods have not been created", `See its Events: ${describe}`];
  return [(ready > 0 ? warn : fail)(`${count}: ${cause}`, fix)];
}

function whyNotReady(pod: Pod): [cause: string, fix: string] {
  const { name, namespace } = pod.metadata;
  const scheduled = findCondition(pod, "PodScheduled");
  if (scheduled?.status !== "True")
    return [
      `${name} has no node${scheduled?.message ? `: ${scheduled.message}` : ""}`,
      "Make room, or loosen its scheduling",
    ];
  const { state, lastState } = pod.status?.containerStatuses?.find(({ ready }) => !ready) ?? {};
  const ended = state?.terminated ?? lastState?.terminated;
  if (ended?.reason === "OOMKilled") return [`${name} ran out of memory`, "Raise the chart's resources.limits.memory"];
  if (ended !== undefined) {
    // The chart has the kubelet keep the end of the log, where a fatal error is the last line.
    const lastLine = ended.message?.trim().split("\n").at(-1) ?? `exit code ${ended.exitCode}`;
    return [`${name} exited: ${tailBytes(lastLine, 1024)}`, "Remove that cause; the pod restarts by itself"];
  }
  const { reason, message } = state?.waiting ?? {};
  const events = `See its Events: kubectl describe pod ${name} -n ${namespace}`;
  if (reason === undefined) return [`${name} is still starting`, events];
  const image = "Push the image where the cluster can pull it, and set the chart's image.repository";
  return [`${name} waits: ${reason}${message ? `: ${message}` : ""}`, /Image/.test(reason) ? image : events];
}
