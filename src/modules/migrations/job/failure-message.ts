/** Describes a failed migration in a message that is safe to publish. */
import { escapeControls, headBytes, tailBytes } from "../../../formats/text.ts";
import type { ContainerStatus, Pod } from "../../../kube/objects/kinds.ts";
import { outputIntroduction } from "../api/quoted-output.ts";
import { containersOf } from "../api/workload.ts";
import { containerStatusesOf, isDisrupted, newestFirst } from "./progress.ts";
import { redact } from "./redact.ts";
import { claimPaths } from "./volume-claims.ts";

const maxMessageBytes = 1024;
/** A little under the 2048 bytes that the kubelet keeps from the end of a log. */
const logTailBytes = 2000;
/** The kubelet shares this equally among a pod's containers, and keeps the start of each one's message. */
const podMessageBytes = 12 * 1024;

/**
 * `headline`, then which container failed and how, and the command that shows its log, in 1 KiB. Only `logTail` adds any
 * of its output, with credentials masked before anything is cut.
 */
export function describeFailure(headline: string, pods: readonly Pod[] | undefined, logTail: boolean): string {
  const failed = failedContainerOf(pods);
  if (failed === undefined) return headBytes(headline, maxMessageBytes);
  const { pod, container, exit } = failed;
  const { name, namespace } = pod.metadata;
  // The container runtime's message quotes the command with its variables expanded, so only the cause is taken.
  const isUnstarted = exit.reason === "StartError";
  const cause = isUnstarted
    ? /executable file not found|no such file or directory|permission denied/.exec(exit.message ?? "")
    : null;
  const reason =
    exit.reason === undefined || exit.reason === "Error" ? "" : ` (${exit.reason}${cause ? `: ${cause[0]}` : ""})`;
  const paths = containersOf(pod.spec)
    .filter((one) => one.name === container)
    .flatMap(claimPaths);
  const sentences = [
    `${headline}: container ${container} exited with code ${exit.exitCode}${reason}`,
    paths.length > 0 &&
      !isUnstarted &&
      `It cannot write to ${headBytes(paths.join(", "), 100)}, since a Job gets none of a StatefulSet's claims; keelson.dev/migration-volumes can supply a volume`,
    !isDisrupted(pod) && !isUnstarted && `See its log: kubectl logs ${name} -c ${container} -n ${namespace}`,
  ];
  const summary = headBytes(sentences.filter(Boolean).join(". "), 800);
  const output = logTail ? cleanOutput(withoutCutEnds(exit.message ?? "", pod)) : "";
  const room = maxMessageBytes - Buffer.byteLength(summary + outputIntroduction);
  return output === "" ? summary : summary + outputIntroduction + tailBytes(output, room);
}

interface FailedContainer {
  readonly pod: Pod;
  readonly container: string;
  readonly exit: NonNullable<NonNullable<ContainerStatus["state"]>["terminated"]>;
}

/** The container whose failure ended the newest pod that has one. */
export function failedContainerOf(pods: readonly Pod[] | undefined): FailedContainer | undefined {
  for (const pod of newestFirst(pods ?? [])) {
    const [first] = failedContainers(pod);
    if (first?.state?.terminated !== undefined) return { pod, container: first.name, exit: first.state.terminated };
  }
  return undefined;
}

/** Sidecars are killed once the pod's outcome is known, so their exit codes say nothing. */
function failedContainers({ spec, status }: Pod): ContainerStatus[] {
  const sidecars = spec.initContainers?.filter((one) => one.restartPolicy === "Always").map(({ name }) => name) ?? [];
  return containerStatusesOf(status).filter(
    ({ name, state }) => !sidecars.includes(name) && (state?.terminated?.exitCode ?? 0) !== 0,
  );
}

/** Drops the text next to a cut by the kubelet, because half of a credential can no longer be recognised and masked. */
function withoutCutEnds(message: string, { spec }: Pod): string {
  const { containers, initContainers = [], ephemeralContainers = [] } = spec;
  const shareBytes = Math.floor(
    podMessageBytes / (containers.length + initContainers.length + ephemeralContainers.length),
  );
  const bytes = Buffer.byteLength(message);
  if (bytes < Math.min(logTailBytes, shareBytes)) return message;
  const rest = message.replace(/^.*\n(?=\s*\S)|^\S*/, "");
  if (bytes < shareBytes) return rest;
  return rest.slice(0, rest.lastIndexOf(rest.includes("\n") ? "\n" : " ") + 1);
}

export function cleanOutput(message: string): string {
  const plain = message
    .replace(/\p{Cc}\[[0-9;]*m/gu, "")
    .replace(/\r\n?/g, "\n")
    .replaceAll("\t", " ");
  return escapeControls(redact(plain)).trim();
}
