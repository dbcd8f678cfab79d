/**
 * The preStop hook, which keeps an in-memory server running until its keys have moved. Keelson controls it with a stop
 * mark in the server's process title: CONFIG SET can change the title, and the hook can read it without a password. A
 * file would not work, since the kubelet stops updating the volumes of a terminating pod.
 */
import type { JsonObject } from "../../../formats/json.ts";
import type { Pod } from "../../../kube/objects/kinds.ts";

/** `holds-keys`: the hook waits a short while for Keelson. `moving-keys`: it waits for the whole grace period. */
export type StopMark = "holds-keys" | "moving-keys";

export const titleDirective = "proc-title-template";
export const stopGraceSeconds = 300;
/** Enough for another replica of Keelson to take over. It also bounds the wait once Keelson has been uninstalled. */
const patienceSeconds = 30;

/** The brackets keep the script from finding itself. */
const markPattern = "keelson[:]";
const script = [
  `marked() { grep -qs "${markPattern}$1" /proc/[0-9]*/cmdline; }`,
  "waited=0",
  `while marked moving-keys || { marked holds-keys && [ $((waited += 1)) -le ${patienceSeconds} ]; }; do sleep 1; done`,
].join("; ");
const markInTitle = / keelson:(holds-keys|moving-keys)$/;

export const stopHook: JsonObject = { exec: { command: ["sh", "-c", script] } };

export function hasStopHook({ spec }: Pod): boolean {
  return spec.containers.some(({ lifecycle }) => lifecycle?.preStop?.exec?.command?.at(-1)?.includes(markPattern));
}

export function stopMarkIn(title: string): StopMark | undefined {
  return markInTitle.exec(title)?.[1] as StopMark | undefined;
}

export function withStopMark(title: string, mark: StopMark | undefined): string {
  return `${title.replace(markInTitle, "")}${mark ? ` keelson:${mark}` : ""}`;
}
