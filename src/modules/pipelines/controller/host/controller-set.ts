import { hashJson } from "../../../../formats/hash.ts";
import { sameJson } from "../../../../formats/json.ts";
import { groupOf } from "../../../../kube/objects/object.ts";
import type { WrittenKind } from "../../api/schema.ts";
import { dialects } from "../../engine/contract/dialect.ts";
import { type ControllerConfig, namespacesNamedBy, parseController } from "../../spec/parse.ts";
import type { ControllerMetrics } from "../../status/metrics.ts";
import { type ControllerHost, ControllerLifecycle } from "./controller-lifecycle.ts";
import type { HostDependencies, OperatorDefinition } from "./options.ts";

/** The controllers of one Operator, and those that have been removed but have yet to retract, or have left orphans. */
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
  /** Of all that a flow depends on, other than its own spec. */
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

  /** Starts the controllers that are new or changed, and keeps the others as they run. Returns whether any differ. */
  update(definition: OperatorDefinition): boolean {
    const { name, digestKey, account, blockedBy, controllers, isDeleting } = definition;
    this.#noteTargets();
    const settingsHash = hashJson([digestKey, account, blockedBy], 16);
    const wasDeleting = this.definition.isDeleting === true && this.#settingsHash !== "";
    if (settingsHash !== this.#settingsHash || (isDeleting && !wasDeleting)) this.#stopRetiring(() => true);
    const before = [this.#settingsHash, wasDeleting, [...this.#byHash.keys()]];
    this.definition = definition;
    this.#settingsHash = settingsHash;
    // The status may never have been written, so the spec has its say too.
    if (isDeleting && !wasDeleting)
      for (const spec of controllers) this.#noteSpec(parseController(name, spec, controllers));

    const earlier = this.#byHash;
    this.#byHash = new Map();
    this.controllers = (isDeleting ? [] : controllers).map((spec, index) => {
      const config = parseController(name, spec, controllers);
      // A faulty spec may be too deep to hash, and may stand twice in the list.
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
    const isRetiringChanged = this.reviewWritten();
    return isRetiringChanged || !sameJson(before, [settingsHash, isDeleting === true, [...this.#byHash.keys()]]);
  }

  /** Notes what is being written, retires what no longer is, and forgets what is retracted. Returns whether flows differ. */
  reviewWritten(): boolean {
    const before = this.retiring;
    const current = this.#noteTargets();
    this.#countOrphans();
    // Until a controller is linked, nobody knows which kinds its spec means.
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
      // A later change of the policy must not delete what was removed in order to be kept.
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

  /** Returns the native targets of its controllers. One is noted once it has run, when its watches have said where it may write. */
  #noteTargets(): WrittenKind[] {
    return this.controllers.flatMap(({ config, instance }) =>
      (instance?.nativeTargets ?? []).map(({ resource, watch, retain }) => {
        const one = {
          namespaces: watch.namespaces,
          controller: config.name,
          apiGroup: groupOf(resource),
          kind: resource.kind,
          retain,
        };
        if (instance?.hasRun || this.#written.some((other) => isSameTarget(one, other))) this.#noteWritten(one);
        return one;
      }),
    );
  }

  #noteSpec({ name: controller, sources, targets }: ControllerConfig): void {
    const known = this.#written.filter((one) => one.controller === controller);
    const native = targets.filter(({ owner }) => owner === undefined);
    const named = namespacesNamedBy(sources);
    for (const { group, kind, retain } of known.length === 0 ? native : [])
      this.#noteWritten({
        controller,
        apiGroup: group,
        kind,
        retain,
        namespaces: named.length > 0 ? named : undefined,
      });
    // The last edit may never have run. Its kinds may be spelt in other ways, so their group has to do.
    for (const one of known) {
      const settings = native.filter(({ group }) => group === one.apiGroup).map(({ retain }) => retain);
      if (settings.includes(true)) one.retain = true;
      else if (one.retain === false && !settings.includes(false)) one.retain = undefined;
    }
  }

  /** A count stays as it was until its controller has looked at all its objects, so that a restart changes no status. */
  #countOrphans(): void {
    for (const { config, instance } of [...this.controllers, ...this.retiring]) {
      for (const { resource, isStarting, orphans } of instance?.nativeTargets ?? []) {
        const target = { controller: config.name, apiGroup: groupOf(resource), kind: resource.kind };
        const known = this.#written.find((one) => isSameTarget(one, target));
        if (known !== undefined && !isStarting) known.orphaned = orphans || undefined;
      }
    }
  }

  #noteWritten(one: WrittenKind): void {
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

/** With no source it has no rows, so all that carries its mark is swept. Each mark says how. */
function retiringConfig(removed: WrittenKind): ControllerConfig {
  const { controller, apiGroup, kind, retain } = removed;
  const target = {
    field: "a former target",
    group: apiGroup,
    kind,
    retain,
    type: "Updater",
    retractDelayMs: 0,
  } as const;
  return {
    name: controller,
    dialect: dialects.classic,
    removed,
    pipeline: [],
    sources: [],
    targets: [target],
    viewsRead: [],
    viewsWritten: [],
  };
}
