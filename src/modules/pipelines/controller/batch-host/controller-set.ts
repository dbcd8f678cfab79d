import { hashJson } from "../../../../formats/hash.ts";
import { sameJson } from "../../../../formats/json.ts";
import { groupOf } from "../../../../kube/objects/object.ts";
import type { WrittenKind } from "../../api/schema.ts";
import { dialects } from "../../engine/engine.ts";
import { type ControllerConfig, namespacesNamedBy, parseController } from "../../spec/parse.ts";
import type { ControllerMetrics } from "../../status/metrics.ts";
import { type ControllerHost, ControllerLifecycle } from "./controller-lifecycle.ts";
import type { HostDependencies, OperatorDefinition } from "./options.ts";

/**
 * The controllers of one Operator. Those in the spec are `controllers`. A removed one is `retiring` until it has
 * retracted its objects, or for as long as it has orphans.
 */
export class ControllerSet {
  definition: OperatorDefinition;
  /** In the order of the spec. */
  controllers: readonly ControllerLifecycle[] = [];
  readonly #dependencies: HostDependencies;
  readonly #host: ControllerHost;
  readonly #controllerMetrics = new Map<string, ControllerMetrics>();
  #byHash = new Map<string, ControllerLifecycle>();
  #written: WrittenKind[];
  readonly #retiring = new Map<WrittenKind, ControllerLifecycle>();
  /** A hash of the Operator's settings that a controller depends on, other than its own spec. */
  #settingsHash = "";

  constructor(definition: OperatorDefinition, dependencies: HostDependencies, host: ControllerHost) {
    this.definition = definition;
    this.#written = (definition.written ?? []).map((one) => ({ ...one }));
    this.#dependencies = dependencies;
    this.#host = host;
  }

  get retiring(): ControllerLifecycle[] {
    return [...this.#retiring.values()];
  }

  get written(): readonly WrittenKind[] {
    return this.#written;
  }

  /** Starts new and changed controllers, and leaves the others running. Returns whether anything changed. */
  update(definition: OperatorDefinition): boolean {
    const { name, digestKey, account, blockedBy, controllers, isDeleting } = definition;
    this.#recordTargets();
    const settingsHash = hashJson([digestKey, account, blockedBy], 16);
    const wasDeleting = this.definition.isDeleting === true && this.#settingsHash !== "";
    if (settingsHash !== this.#settingsHash || (isDeleting && !wasDeleting)) this.#stopRetiring(() => true);
    const before = [this.#settingsHash, wasDeleting, [...this.#byHash.keys()]];
    this.definition = definition;
    this.#settingsHash = settingsHash;
    // `status.written` may never have been stored, so take the kinds to retract from the spec too.
    if (isDeleting && !wasDeleting)
      for (const spec of controllers) this.#recordSpecTargets(parseController(name, spec, controllers));

    const earlier = this.#byHash;
    this.#byHash = new Map();
    this.controllers = (isDeleting ? [] : controllers).map((spec, index) => {
      const config = parseController(name, spec, controllers);
      // A faulty spec may be too deep to hash, or appear twice in the list.
      const identity = config.problem === undefined ? spec : [{ ...config, pipeline: null }, index];
      const hash = hashJson([settingsHash, identity], 32);
      const controller = earlier.get(hash) ?? this.#start(config);
      controller.definition = definition;
      earlier.delete(hash);
      this.#byHash.set(hash, controller);
      return controller;
    });
    for (const controller of earlier.values()) controller.close();
    for (const controller of this.#retiring.values()) controller.definition = definition;
    const isRetiringChanged = this.updateWritten();
    return isRetiringChanged || !sameJson(before, [settingsHash, isDeleting === true, [...this.#byHash.keys()]]);
  }

  /**
   * Updates `written`: adds current targets, starts a retiring controller for each former target, and drops those that
   * are fully retracted. Returns whether the retiring controllers changed.
   */
  updateWritten(): boolean {
    const before = this.retiring;
    const current = this.#recordTargets();
    this.#countOrphans();
    // The kinds of a controller are unknown until it has compiled, so none of them counts as retired before that.
    const isRetired = (one: WrittenKind): boolean =>
      !current.some((other) => isSameTarget(one, other)) &&
      this.controllers.every(({ config, instance }) => config.name !== one.controller || instance !== undefined);
    const isDone = ({ lacksKind, instance, notReady }: ControllerLifecycle): boolean =>
      lacksKind ||
      (notReady === undefined &&
        instance?.nativeTargets.every(
          ({ isEmpty, orphans }) => isEmpty && (orphans === 0 || this.definition.isDeleting),
        ) === true);
    for (const [one, controller] of this.#retiring)
      if (isDone(controller)) this.#written = this.#written.filter((other) => other !== one);
    this.#stopRetiring((one) => !this.#written.includes(one) || !isRetired(one));
    for (const one of this.#written.filter(isRetired)) {
      // Record the policy now, so that a later change to `Delete` does not delete these orphans.
      if (!this.definition.deletes) one.kept = true;
      if (!this.#retiring.has(one)) this.#retiring.set(one, this.#start(retiringConfig(one)));
    }

    const names = new Set([...this.controllers, ...this.retiring].map(({ config }) => config.name));
    for (const [name, metrics] of this.#controllerMetrics)
      if (!names.has(name) && this.#controllerMetrics.delete(name)) metrics.remove();
    return before.length !== this.#retiring.size || this.retiring.some((controller) => !before.includes(controller));
  }

  close(): void {
    for (const controller of [...this.controllers, ...this.retiring]) controller.close();
    for (const metrics of this.#controllerMetrics.values()) metrics.remove();
  }

  #start(config: ControllerConfig): ControllerLifecycle {
    const metrics =
      this.#controllerMetrics.get(config.name) ??
      this.#dependencies.controllerMetrics(this.definition.name, config.name);
    this.#controllerMetrics.set(config.name, metrics);
    return new ControllerLifecycle(config, this.definition, metrics, this.#dependencies, this.#host);
  }

  /** Returns the current native targets. Each is added to `written` once it has run and its namespaces are known. */
  #recordTargets(): WrittenKind[] {
    return this.controllers.flatMap(({ config, instance }) =>
      (instance?.nativeTargets ?? []).map(({ resource, watch, retain }) => {
        const one = {
          namespaces: watch.namespaces,
          controller: config.name,
          apiGroup: groupOf(resource),
          kind: resource.kind,
          retain,
        };
        if (instance?.hasRun || this.#written.some((other) => isSameTarget(one, other))) this.#recordWritten(one);
        return one;
      }),
    );
  }

  #recordSpecTargets({ name: controller, sources, targets }: ControllerConfig): void {
    const known = this.#written.filter((one) => one.controller === controller);
    const native = targets.filter(({ owner }) => owner === undefined);
    const named = namespacesNamedBy(sources);
    const namespaces = named.length > 0 ? named : undefined;
    for (const { group, kind, retain } of known.length === 0 ? native : [])
      this.#recordWritten({ controller, apiGroup: group, kind, retain, namespaces });
    // The last edit may never have run, so take `retain` from the spec. Match by group: a kind may be spelt in several
    // ways.
    for (const one of known) {
      const settings = native.filter(({ group }) => group === one.apiGroup).map(({ retain }) => retain);
      if (settings.includes(true)) one.retain = true;
      else if (one.retain === false && !settings.includes(false)) one.retain = undefined;
    }
  }

  /** Keeps the previous count until the controller has reconciled every object, so that a restart changes no status. */
  #countOrphans(): void {
    for (const { config, instance } of [...this.controllers, ...this.retiring]) {
      for (const { resource, isStarting, orphans } of instance?.nativeTargets ?? []) {
        const target = { controller: config.name, apiGroup: groupOf(resource), kind: resource.kind };
        const known = this.#written.find((one) => isSameTarget(one, target));
        if (known !== undefined && !isStarting) known.orphaned = orphans || undefined;
      }
    }
  }

  #recordWritten(one: WrittenKind): void {
    const known = this.#written.find((other) => isSameTarget(one, other));
    if (known !== undefined) Object.assign(known, { kept: undefined, retain: one.retain });
    if (known === undefined) this.#written.push({ ...one, namespaces: one.namespaces?.toSorted() });
    else if (one.namespaces !== undefined)
      known.namespaces = [...new Set([...(known.namespaces ?? []), ...one.namespaces])].sort();
  }

  #stopRetiring(applies: (one: WrittenKind) => boolean): void {
    for (const [one, controller] of this.#retiring) if (applies(one) && this.#retiring.delete(one)) controller.close();
  }
}

function isSameTarget(left: WrittenKind, right: WrittenKind): boolean {
  return left.controller === right.controller && left.apiGroup === right.apiGroup && left.kind === right.kind;
}

/** A controller with no sources has no rows, so it retracts every object that carries its label. */
function retiringConfig(removed: WrittenKind): ControllerConfig {
  const { controller, apiGroup: group, kind, retain } = removed;
  return {
    name: controller,
    dialect: dialects.classic,
    removed,
    pipeline: [],
    sources: [],
    targets: [{ field: "a former target", group, kind, retain, type: "Updater", retractDelayMs: 0 }],
    viewsRead: [],
    viewsWritten: [],
  };
}
