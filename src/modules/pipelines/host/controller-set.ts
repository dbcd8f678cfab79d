import { hashJson } from "../../../formats/hash.ts";
import { sameJson } from "../../../formats/json.ts";
import { groupOf } from "../../../kube/objects/object.ts";
import type { Written } from "../api/schema.ts";
import { dialects } from "../engine/dialect.ts";
import { namespacesNamedBy, type Wiring, wiringOf } from "../spec/parse.ts";
import type { Meter } from "../status/metrics.ts";
import { Flow, type Neighbours } from "./controller-lifecycle.ts";
import type { Definition, Surroundings } from "./options.ts";

/** The controllers of one Operator, and those that have been removed but have yet to retract, or have left orphans. */
export class Roster {
  definition: Definition;
  /** In the order of the spec. */
  flows: readonly Flow[] = [];
  readonly #surroundings: Surroundings;
  readonly #neighbours: Neighbours;
  readonly #meters = new Map<string, Meter>();
  #byHash = new Map<string, Flow>();
  #written: Written[];
  readonly #retiring = new Map<Written, Flow>();
  /** Of all that a flow depends on, other than its own spec. */
  #settingsHash = "";

  constructor(definition: Definition, surroundings: Surroundings, neighbours: Neighbours) {
    this.definition = definition;
    this.#written = (definition.written ?? []).map((one) => ({ ...one }));
    this.#surroundings = surroundings;
    this.#neighbours = neighbours;
  }

  get retiring(): Flow[] {
    return [...this.#retiring.values()];
  }

  get written(): readonly Written[] {
    return this.#written;
  }

  /** Starts the controllers that are new or changed, and keeps the others as they run. Returns whether any differ. */
  update(definition: Definition): boolean {
    const { name, digestKey, account, obstacle, controllers, isDeleting } = definition;
    this.#noteTargets();
    const settingsHash = hashJson([digestKey, account, obstacle], 16);
    const wasDeleting = this.definition.isDeleting === true && this.#settingsHash !== "";
    if (settingsHash !== this.#settingsHash || (isDeleting && !wasDeleting)) this.#stopRetiring(() => true);
    const before = [this.#settingsHash, wasDeleting, [...this.#byHash.keys()]];
    this.definition = definition;
    this.#settingsHash = settingsHash;
    // The status may never have been written, so the spec has its say too.
    if (isDeleting && !wasDeleting) for (const spec of controllers) this.#noteSpec(wiringOf(name, spec, controllers));

    const earlier = this.#byHash;
    this.#byHash = new Map();
    this.flows = (isDeleting ? [] : controllers).map((spec, index) => {
      const wiring = wiringOf(name, spec, controllers);
      // A faulty spec may be too deep to hash, and may stand twice in the list.
      const identity = wiring.problem === undefined ? spec : [{ ...wiring, pipeline: null }, index];
      const hash = hashJson([settingsHash, identity], 32);
      const flow = earlier.get(hash) ?? this.#start(wiring);
      flow.definition = definition;
      earlier.delete(hash);
      this.#byHash.set(hash, flow);
      return flow;
    });
    for (const flow of earlier.values()) flow.close();
    for (const flow of this.#retiring.values()) flow.definition = definition;
    const isRetiringChanged = this.reviewWritten();
    return isRetiringChanged || !sameJson(before, [settingsHash, isDeleting === true, [...this.#byHash.keys()]]);
  }

  /** Notes what is being written, retires what no longer is, and forgets what is retracted. Returns whether flows differ. */
  reviewWritten(): boolean {
    const before = this.retiring;
    const current = this.#noteTargets();
    this.#countOrphans();
    // Until a controller is linked, nobody knows which kinds its spec means.
    const isRetired = (one: Written): boolean =>
      !current.some((other) => isSameTarget(one, other)) &&
      this.flows.every(({ wiring, circuit }) => wiring.name !== one.controller || circuit !== undefined);
    const isDone = ({ lacksKind, circuit, trouble }: Flow): boolean =>
      lacksKind ||
      (trouble === undefined &&
        circuit?.nativeSinks.every(
          ({ isEmpty, orphans }) => isEmpty && (orphans === 0 || this.definition.isDeleting),
        ) === true);
    for (const [one, flow] of this.#retiring)
      if (isDone(flow)) this.#written = this.#written.filter((other) => other !== one);
    this.#stopRetiring((one) => !this.#written.includes(one) || !isRetired(one));
    for (const one of this.#written.filter(isRetired)) {
      // A later change of the policy must not delete what was removed in order to be kept.
      if (!this.definition.deletes) one.kept = true;
      if (!this.#retiring.has(one)) this.#retiring.set(one, this.#start(retiringWiring(one)));
    }

    const names = new Set([...this.flows, ...this.retiring].map(({ wiring }) => wiring.name));
    for (const [name, meter] of this.#meters) if (!names.has(name) && this.#meters.delete(name)) meter.remove();
    return before.length !== this.#retiring.size || this.retiring.some((flow) => !before.includes(flow));
  }

  close(): void {
    for (const flow of [...this.flows, ...this.retiring]) flow.close();
    for (const meter of this.#meters.values()) meter.remove();
  }

  #start(wiring: Wiring): Flow {
    const meter = this.#meters.get(wiring.name) ?? this.#surroundings.meters(this.definition.name, wiring.name);
    this.#meters.set(wiring.name, meter);
    return new Flow(wiring, this.definition, meter, this.#surroundings, this.#neighbours);
  }

  /** Returns the native targets of its controllers. One is noted once it has run, when its watches have said where it may write. */
  #noteTargets(): Written[] {
    return this.flows.flatMap(({ wiring, circuit }) =>
      (circuit?.nativeSinks ?? []).map(({ resource, watch, retain }) => {
        const one = {
          namespaces: watch.namespaces,
          controller: wiring.name,
          apiGroup: groupOf(resource),
          kind: resource.kind,
          retain,
        };
        if (circuit?.hasRun || this.#written.some((other) => isSameTarget(one, other))) this.#noteWritten(one);
        return one;
      }),
    );
  }

  #noteSpec({ name: controller, sources, targets }: Wiring): void {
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
    for (const { wiring, circuit } of [...this.flows, ...this.retiring]) {
      for (const { resource, isStarting, orphans } of circuit?.nativeSinks ?? []) {
        const target = { controller: wiring.name, apiGroup: groupOf(resource), kind: resource.kind };
        const known = this.#written.find((one) => isSameTarget(one, target));
        if (known !== undefined && !isStarting) known.orphaned = orphans || undefined;
      }
    }
  }

  #noteWritten(one: Written): void {
    const known = this.#written.find((other) => isSameTarget(one, other));
    if (known !== undefined) Object.assign(known, { kept: undefined, retain: one.retain });
    if (known === undefined) this.#written.push({ ...one, namespaces: one.namespaces?.toSorted() });
    else if (one.namespaces !== undefined)
      known.namespaces = [...new Set([...(known.namespaces ?? []), ...one.namespaces])].sort();
  }

  #stopRetiring(applies: (one: Written) => boolean): void {
    for (const [one, flow] of this.#retiring) if (applies(one) && this.#retiring.delete(one)) flow.close();
  }
}

function isSameTarget(left: Written, right: Written): boolean {
  return left.controller === right.controller && left.apiGroup === right.apiGroup && left.kind === right.kind;
}

/** With no source it has no rows, so all that carries its mark is swept. Each mark says how. */
function retiringWiring(formerly: Written): Wiring {
  const { controller, apiGroup, kind, retain } = formerly;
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
    formerly,
    pipeline: [],
    sources: [],
    targets: [target],
    viewsRead: [],
    viewsWritten: [],
  };
}
