/** Runs Operators over an overlay of a live cluster, for `pipeline diff` and for `keelson plan`. */
import { ignoring } from "../../../kube/errors.ts";
import { ServiceAccount } from "../../../kube/objects/kinds.ts";
import { type ServiceAccountRef, serviceAccountUsername } from "../../../kube/rbac/access-review.ts";
import type { Scope } from "../../../runtime/controller/cache.ts";
import type { Overlay } from "../../../runtime/overlay/overlay.ts";
import type { Operator } from "../api/kind.ts";
import { DryRunCluster } from "../cluster/dry-run-cluster.ts";
import type { CompileOptions } from "../engine/engine.ts";
import type { NamedSpec } from "../spec/documents.ts";
import { parseControllers } from "../spec/parse.ts";
import { namingController } from "../status/status.ts";
import { type SimulatedOperator, Simulation } from "./simulation.ts";

/** The settings of the Keelson install that would run the Operators. */
export interface InstallSettings {
  /** For the Operators that name none. */
  readonly defaultAccount?: ServiceAccountRef;
  readonly scope: Scope;
  readonly compile?: CompileOptions;
  /** Where the revert records are. Without it, they are searched for. */
  readonly namespace?: string;
}

export class DryRun extends Simulation {
  readonly #cluster: DryRunCluster;
  readonly #fired = new WeakSet<object>();

  constructor(
    overlay: Overlay,
    operators: readonly SimulatedOperator[],
    { scope, compile, namespace }: InstallSettings,
  ) {
    const cluster = new DryRunCluster(overlay, namespace);
    super(operators, { scope, compile, startMs: Date.now(), clusterFor: (user) => cluster.as(user) });
    this.#cluster = cluster;
  }

  /** Resolves when the controllers have nothing left to read or write. Each trigger fires once. */
  async finish(): Promise<void> {
    for (let isBusy = true; isBusy; ) {
      await this.settle();
      for (const { instance } of this.host.controllers) {
        if (instance === undefined || this.#fired.has(instance)) continue;
        this.#fired.add(instance);
        instance.fireTriggers();
      }
      // `controllerStates` starts and ends the retraction of removed controllers, so it is called in every pass.
      for (const name of this.operatorNames) this.host.controllerStates(name);
      isBusy = (await this.#cluster.finishReads()) || !this.isIdle;
    }
  }

  failuresOf(operator: string): string[] {
    return this.host.controllerStates(operator).flatMap(({ name, notReady, errors }) => {
      const messages = errors.length > 0 ? errors : notReady ? [notReady.message] : [];
      return messages.map((message) => namingController(name, message));
    });
  }

  /** A line for each controller that has rows from outside, which are not in the cluster. */
  unknownRows(): string[] {
    const { host } = this;
    return host.controllers
      .filter((one) => one.instance?.nativeTargets.length && host.hasAllRows(one) && !host.maySweep(one))
      .map(
        ({ definition, config }) =>
          `Operator ${definition.name}: controller ${config.name}: the rows of an input view are not shown`,
      );
  }
}

/** `live` is the Operator of that name in the cluster. */
export async function simulated(
  { client }: Overlay,
  { name, spec }: NamedSpec,
  live: Operator | undefined,
  { defaultAccount }: InstallSettings,
): Promise<SimulatedOperator> {
  const account = spec.serviceAccountRef ?? defaultAccount;
  const isMissing = account && (await client.get(ServiceAccount, account).then((found) => !found, ignoring(403)));
  const problem = isMissing
    ? `there is no ServiceAccount ${account.namespace}/${account.name}`
    : spec.suspend && "it is suspended";
  return {
    name,
    controllers: spec.controllers,
    digestKey: live?.metadata.uid ?? name,
    account: account && { user: serviceAccountUsername(account), isOwn: spec.serviceAccountRef !== undefined },
    blockedBy: problem ? { is: "stopped", message: problem } : undefined,
    deletes: spec.deletionPolicy === "Delete",
    written: live?.status?.written,
  };
}

/** Whether one of the two reads or writes a view of the other. */
export function shareViews(left: NamedSpec, right: NamedSpec): boolean {
  const uses = ({ name, spec: { controllers } }: NamedSpec, other: NamedSpec): boolean =>
    parseControllers(name, controllers).some(({ viewsRead, viewsWritten }) =>
      [...viewsRead, ...viewsWritten].some(({ owner }) => owner === other.name),
    );
  return uses(left, right) || uses(right, left);
}
