/** Puts a failed migration into words that are safe to publish. */
import { escapeControls, headBytes, tailBytes } from "../../formats/text.ts";
import type { ContainerStatus, Pod } from "../../kube/kinds.ts";
import { newestFirst } from "./progress.ts";
import { redact } from "./redact.ts";

const maxMessageBytes = 1024;
/** A little under the 2048 bytes that the kubelet keeps from the end of a log. */
const logTailBytes = 2000;
/** The kubelet shares this equally among a pod's containers, and keeps the start of each one's message. */
const podMessageBytes = 12 * 1024;

/** `headline`, then which container failed and how, in 1 KiB. Credentials are masked before anything is cut. */
export function describeFailure(headline: string, pods: readonly Pod[] | undefined, logTail: boolean): string {
  const pod = newestFirst(pods ?? []).find((one) => failedContainers(one).length > 0);
  const culprit = pod && failedContainers(pod)[0];
  const exit = culprit?.state?.terminated;
  if (pod === undefined || culprit === undefined || exit === undefined) return headBytes(headline, maxMessageBytes);
  const reason = exit.reason === undefined || exit.reason === "Error" ? "" : ` (${exit.reason})`;
  const summary = headBytes(`${headline}: container ${culprit.name} exited with code ${exit.exitCode}${reason}`, 512);
  const output = logTail ? cleanOutput(withoutCutEnds(exit.message ?? "", pod)) : "";
  return output === "" ? summary : `${summary}: ${tailBytes(output, maxMessageBytes - Buffer.byteLength(summary) - 2)}`;
}

/** Sidecars are killed once the pod's outcome is known, so their exit codes say nothing. */
function failedContainers({ spec, status }: Pod): ContainerStatus[] {
  const sidecars = spec.initContainers?.filter((one) => one.restartPolicy === "Always").map(({ name }) => name) ?? [];
  return [...(status?.initContainerStatuses ?? []), ...(status?.containerStatuses ?? [])].filter(
    ({ name, state }) => !sidecars.includes(name) && (state?.terminated?.exitCode ?? 0) !== 0,
  );
}

/** A credential that the kubelet has cut in two can no longer be recognised, so what is beside a cut is dropped. */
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

function cleanOutput(message: string): string {
  const plain = message
    .replace(/\p{Cc}\[[0-9;]*m/gu, "")
    .replace(/\r\n?/g, "\n")
    .replaceAll("\t", " ");
  return escapeControls(redact(plain)).trim();
}
