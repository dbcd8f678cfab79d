/** Counts an Operator's rows, which its status does not give, by running its pipelines over the live objects. */
import { setImmediate as nextTurn } from "node:timers/promises";
import type { Client } from "../../../kube/client/client.ts";
import { Overlay } from "../../../runtime/overlay/overlay.ts";
import type { Operator } from "../api/kind.ts";
import { DryRunCluster } from "../cluster/dry-run-cluster.ts";
import type { ControllerLifecycle } from "../controller/batch-host/controller-lifecycle.ts";
import { Simulation } from "../preview/simulation.ts";
import { viewId } from "../views/store.ts";

/** The objects are held in memory while they are counted, and are read again at each change. */
const maxObjects = 20_000;

/**
 * Calls `use` once the pipelines have run as the caller. No target is reconciled, so not even a dry run is sent.
 * `objects` is how many its sources and targets have. If those are too many, nothing runs.
 */
export async function withRows<T>(
  client: Client,
  { metadata, spec }: Operator,
  objects: number,
  use: (controllers: readonly ControllerLifecycle[]) => T,
): Promise<T> {
  const cluster = new DryRunCluster(Overlay.over(client));
  // The caller needs no right to write, since nothing is written.
  const asCaller = { ...cluster.as(undefined), missingRules: async () => [] };
  const tooMany = { is: "stopped", message: `the Operator has over ${maxObjects} objects` } as const;
  const blockedBy = objects > maxObjects ? tooMany : undefined;
  const operator = { name: metadata.name, digestKey: metadata.uid, controllers: spec.controllers, blockedBy };
  const simulation = new Simulation([operator], { startMs: Date.now(), scope: "all", clusterFor: () => asCaller });
  const { host } = simulation;
  try {
    const fired = new Set<object>();
    for (let isBusy = true; isBusy; ) {
      await nextTurn();
      await host.batches.idle();
      const unfired = host.controllers.flatMap(({ instance }) => (instance && !fired.has(instance) ? [instance] : []));
      for (const instance of unfired) {
        fired.add(instance);
        instance.fireTriggers();
      }
      const hasRead = await cluster.finishReads();
      isBusy = hasRead || unfired.length > 0 || !host.batches.isIdle || host.controllers.some((one) => one.isCompiling);
    }
    return use(host.controllers);
  } finally {
    simulation.close();
  }
}

/** For each controller whose rows are not known, why not. */
export function whyUncounted(controllers: readonly ControllerLifecycle[]): Map<ControllerLifecycle, string> {
  const reasons = new Map<ControllerLifecycle, string>();
  for (const controller of controllers) {
    if (controller.config.viewsRead.some(({ owner }) => owner !== controller.definition.name))
      reasons.set(controller, "it reads another Operator's view");
    else if (controller.instance?.hasRun !== true)
      reasons.set(controller, controller.notReady?.message ?? "its pipeline has not run");
  }
  // A reason passes from the writers of a view to its readers, by at least one controller in each round.
  for (let round = 0; round < controllers.length; round += 1) {
    for (const reader of controllers.filter((one) => !reasons.has(one))) {
      const unknown = reader.config.viewsRead.find((view) => {
        const writers = controllers.filter(({ config }) => config.viewsWritten.map(viewId).includes(viewId(view)));
        return writers.length === 0 || writers.some((writer) => reasons.has(writer));
      });
      if (unknown !== undefined) reasons.set(reader, `the rows of view ${unknown.kind} are not known`);
    }
  }
  return reasons;
}
