/** Takes a running cluster over from Redkey Operator, and restarts nothing. */
import type { Context } from "../../runtime/controller.ts";
import { sizeOf } from "./change.ts";
import { checksumAnnotation } from "./kind.ts";
import { robinSuffix } from "./objects/layout.ts";
import { affectsPods, checksumOf } from "./objects/pod-template.ts";
import type { Owned } from "./owned.ts";
import type { Progress, Turn } from "./turn.ts";
import { Robins } from "./watched.ts";
import { liveTemplateOf, mountsAuthFile } from "./workload.ts";

/** Resolves to whether the agent is gone, its pod too. Until then the servers and the revisions are its own. */
export async function stopAgent(owned: Owned, context: Context, isHeld: boolean): Promise<boolean> {
  const agent = owned.get(Robins, robinSuffix);
  if (agent === undefined) return true;
  if (isHeld || agent.metadata.deletionTimestamp !== undefined) return false;
  const message = `Stopping Deployment ${agent.metadata.name}; if it comes back, Redkey Operator is still running`;
  context.notify({ type: "Normal", reason: "Adopting", message });
  await owned.delete(agent, "Foreground");
  return false;
}

/** Pins the template that Redkey Operator wrote, if that is the one which this revision asks for. */
export function adoptedRecord({ active, spec, before, isApplied, sight }: Turn): Progress["record"] {
  const { statefulSet, views } = sight;
  if (statefulSet === undefined || mountsAuthFile(statefulSet.spec.template)) return undefined;
  const { template, replicas = 0 } = statefulSet.spec;
  const pinned = { version: 1, podTemplate: liveTemplateOf(statefulSet) };
  if (isApplied || (before === undefined && spec.sequence === 1)) return { pinned };
  if (before === undefined) return undefined;

  const checksum = template.metadata?.annotations?.[checksumAnnotation];
  const isMixed = views.some(({ isOutdated }) => isOutdated);
  const { status, substatus } = active.status ?? {};
  const isPastItsStart = !["", "AddingExtraNode", "FastUpgrading"].includes(substatus?.status ?? "");
  const hasBegun = status === "Upgrading" && (isMixed || replicas > sizeOf(spec) || isPastItsStart);
  if (hasBegun && checksum === checksumOf(spec, spec.image ?? "") && spec.mode !== "standalone")
    return { pinned, upgrade: "RollingNPlusOne" };
  const isAsApplied = !isMixed && (checksum === undefined || checksum === checksumOf(before, before.image ?? ""));
  return isAsApplied && !affectsPods(before, spec) ? { pinned } : undefined;
}
