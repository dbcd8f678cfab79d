import type { NotReadyReason } from "../../api/not-ready.ts";
import type { ControllerState } from "../../status/status.ts";
import type { ControllerLifecycle } from "./controller-lifecycle.ts";

const maxErrors = 10;

export function controllerStateOf(
  { config: { name }, instance }: ControllerLifecycle,
  pausedBy: NotReadyReason | undefined,
): ControllerState {
  if (pausedBy !== undefined)
    return { name, notReady: pausedBy, errors: pausedBy.is === "syncing" ? [] : [pausedBy.message] };
  const ofWrites = instance?.nativeTargets.flatMap((target) => target.failures()) ?? [];
  const all = [...new Set([...(instance?.dataflow?.errors.values() ?? []), ...ofWrites.map(({ message }) => message)])];
  const errors = all.slice(-maxErrors);
  const stop = ofWrites.find(({ is }) => is === "stopped");
  if (stop !== undefined) return { name, notReady: stop, errors };
  if (!instance?.hasRun || instance.nativeTargets.some(({ isStarting }) => isStarting))
    return { name, notReady: { is: "syncing", message: "still making its first writes" }, errors };
  const [first] = errors;
  const message = all.length > 1 ? `${first} (and ${all.length - 1} more)` : first;
  const waiting = instance.nativeTargets.reduce((sum, target) => sum + target.waiting, 0);
  return { name, errors, waiting, notReady: message === undefined ? undefined : { is: "failing", message } };
}
