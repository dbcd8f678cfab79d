import { backoffMs } from "../../../kube/async/timing.ts";
import type { KubeObject } from "../../../kube/objects/object.ts";
import { originOf } from "../../../runtime/log.ts";
import type { Trouble } from "../api/not-ready.ts";
import type { Cluster } from "../cluster/cluster.ts";
import { PipelineError } from "../engine/errors.ts";
import type { Budget } from "../observe/cache/memory-budget.ts";
import type { SourceCaches } from "../observe/cache/source-caches.ts";
import { ViewAccess } from "../observe/view-access.ts";
import { type Place, viewId, type Wiring } from "../spec/parse.ts";
import type { Meter } from "../status/metrics.ts";
import { LinkError, type Linked, link, sameKinds } from "./compile.ts";
import { Circuit } from "./controller-instance.ts";
import type { Definition, Surroundings } from "./options.ts";

/** What a controller asks of the host, which knows the other controllers. */
export interface Neighbours {
  readonly budget: Budget;
  readonly sources: SourceCaches;
  nextSerial(): number;
  /** Its own trouble, or that of a controller whose views it reads. */
  pausedBy(flow: Flow): Trouble | undefined;
  maySweep(flow: Flow): boolean;
  hasAllRows(flow: Flow): boolean;
  anyRowFails(flow: Flow): boolean;
  isSensitive(flow: Flow): boolean;
  relativesOf(flow: Flow): string[];
  revisionOf(flow: Flow): string | undefined;
  viewsAreCurrent(flow: Flow): boolean;
  writesNull(flow: Flow, key: string): boolean;
  isRunning(markKey: string): boolean;
  awaitsEdit(object: KubeObject): boolean;
  followsEdit(flow: Flow): boolean;
  wake(flow: Flow): void;
  /** It has a new circuit or none, or its access to views has changed. */
  relinked(flow: Flow): void;
}

const syncing: Trouble = { is: "syncing", message: "still starting" };
const linkBackoff = { minMs: 500, maxMs: 30_000 };
/** For a controller that has reached a limit, or whose views do not settle. */
const restBackoff = { minMs: 10_000, maxMs: 300_000 };

/** The life of one controller with one spec: linking, running, and starting again after it has failed. */
export class Flow {
  readonly wiring: Wiring;
  readonly viewAccess: ViewAccess;
  readonly meter: Meter;
  /** The latest, for its callbacks. A change to anything else makes a new flow. */
  definition: Definition;
  circuit: Circuit | undefined;
  serial = 0;
  /** Its kind does not exist, so a removed controller has nothing to retract. */
  lacksKind = false;
  /** Only another spec can help. */
  isInvalid = false;
  readonly #surroundings: Surroundings;
  readonly #neighbours: Neighbours;
  readonly #cluster: Cluster;
  #trouble: Trouble | undefined = syncing;
  #cancelTimer: (() => void) | undefined;
  #isLinking = false;
  #failures = { link: 0, run: 0 };
  #closed = false;

  constructor(
    wiring: Wiring,
    definition: Definition,
    meter: Meter,
    surroundings: Surroundings,
    neighbours: Neighbours,
  ) {
    this.wiring = wiring;
    this.definition = definition;
    this.meter = meter;
    this.#surroundings = surroundings;
    this.#neighbours = neighbours;
    this.#cluster = surroundings.clusterFor(definition.account?.user);
    this.viewAccess = new ViewAccess(this.#cluster, surroundings.clock, () => neighbours.relinked(this));
    if (definition.obstacle === undefined) void this.#link();
    else this.#trouble = definition.obstacle;
  }

  /** What stops it, other controllers aside. */
  get trouble(): Trouble | undefined {
    return this.#trouble ?? this.viewAccess.trouble ?? this.circuit?.trouble;
  }

  /** A writer that is denied is none: it must not be able to hold up the readers of another's view. */
  get views(): Pick<Wiring, "viewsRead" | "viewsWritten"> {
    const { viewsRead, viewsWritten } = this.wiring;
    return {
      viewsRead,
      viewsWritten: viewsWritten.filter((place) => !this.viewAccess.unwritable.includes(viewId(place))),
    };
  }

  get isLinking(): boolean {
    return this.#isLinking;
  }

  /** Whether one of its targets can get any row while those views are empty. Not until it is linked. */
  mayFill({ field }: Place, isEmpty: (view: Place) => boolean): boolean {
    const { sources, targets, viewsRead } = this.wiring;
    const target = targets.findIndex((one) => one.field === field);
    const isEmptySource = (index: number): boolean =>
      viewsRead.some((view) => view.field === sources[index]?.field && isEmpty(view));
    return this.circuit?.linked.program?.mayHaveRows(target, isEmptySource) ?? false;
  }

  /** Some CRD has changed, so a kind that was missing may be there now. */
  retryLink(): void {
    if (!this.lacksKind && !this.circuit?.isUnserved) return;
    this.#failures.link = 0;
    this.#after(0, () => void this.#link());
  }

  /** Call it when its watches may have changed state: another version may have taken the place of one that is gone. */
  review(): void {
    if (this.circuit?.isUnserved && this.#cancelTimer === undefined && !this.#isLinking) this.#linkLater();
  }

  /** Forgets its rows without retracting them, as a restart of the process would. */
  restart(): void {
    if (this.circuit !== undefined) this.#start(this.circuit.linked);
  }

  /** Drops all its rows, leaves its targets as they are, and starts afresh later. */
  fail(error: unknown): void {
    if (!(error instanceof PipelineError)) this.#logBug(error);
    const message = error instanceof PipelineError ? error.message : "it failed; the operator's log says where";
    this.#trouble = { is: "stopped", message };
    this.#replace(undefined);
    this.#after(backoffMs(restBackoff, this.#failures.run++), () => void this.#link());
  }

  /** Holds it for a while, with its rows. */
  rest(message: string): void {
    this.#trouble = { is: "failing", message };
    this.#after(backoffMs(restBackoff, this.#failures.run++), () => {
      this.#trouble = undefined;
      this.#neighbours.wake(this);
    });
  }

  settled(): void {
    if (this.#trouble === undefined) this.#failures.run = 0;
  }

  close(): void {
    this.#closed = true;
    this.#cancelTimer?.();
    this.viewAccess.close();
    this.circuit?.close();
    this.circuit = undefined;
    this.#trouble = syncing;
  }

  async #link(): Promise<void> {
    if (this.#isLinking) return this.#linkLater();
    this.#isLinking = true;
    const result = await link(this.wiring, this.#cluster, this.#surroundings.compile).catch((error: unknown) => {
      if (error instanceof LinkError) return error;
      this.#logBug(error);
      return new LinkError(
        "invalid",
        `controller ${this.wiring.name} cannot be compiled; the operator's log says where`,
      );
    });
    this.#isLinking = false;
    if (this.#closed) return;
    this.lacksKind = result instanceof LinkError && result.why === "kind-not-found";
    this.isInvalid = result instanceof LinkError && result.why === "invalid";
    if (result instanceof LinkError) {
      if (this.circuit === undefined) this.#trouble = { is: "stopped", message: result.message };
      if (result.why !== "invalid") this.#linkLater();
      this.#neighbours.relinked(this);
    } else if (this.circuit === undefined || !sameKinds(this.circuit.linked, result)) {
      this.#trouble = undefined;
      this.#failures.link = 0;
      this.#start(result);
    }
  }

  #start(linked: Linked): void {
    this.serial = this.#neighbours.nextSerial();
    this.#replace(new Circuit({ ...this.#circuitOptions(), linked }));
  }

  #linkLater(): void {
    this.#after(backoffMs(linkBackoff, this.#failures.link++), () => void this.#link());
  }

  #replace(circuit: Circuit | undefined): void {
    this.circuit?.close();
    this.circuit = circuit;
    this.#neighbours.relinked(this);
  }

  #circuitOptions(): Omit<ConstructorParameters<typeof Circuit>[0], "linked"> {
    const neighbours = this.#neighbours;
    return {
      serial: this.serial,
      operator: this.definition,
      wiring: this.wiring,
      meter: this.meter,
      cluster: this.#cluster,
      surroundings: this.#surroundings,
      budget: neighbours.budget,
      sources: neighbours.sources,
      onEvicted: (circuit, error) => this.circuit === circuit && this.fail(error),
      isPaused: () => neighbours.pausedBy(this) !== undefined,
      maySweep: () => neighbours.maySweep(this),
      hasAllRows: () => neighbours.hasAllRows(this),
      anyRowFails: () => neighbours.anyRowFails(this),
      isSensitive: () => neighbours.isSensitive(this),
      relatives: () => neighbours.relativesOf(this),
      revision: () => neighbours.revisionOf(this),
      viewsAreCurrent: () => neighbours.viewsAreCurrent(this),
      writesNull: (key) => neighbours.writesNull(this, key),
      isRunning: (key) => neighbours.isRunning(key),
      awaitsEdit: (object) => neighbours.awaitsEdit(object),
      followsEdit: () => neighbours.followsEdit(this),
      policy: () => {
        const { isDeleting } = this.definition;
        const deletes = this.definition.deletes === true && !this.wiring.formerly?.kept;
        return { deletes, controller: isDeleting ? "deleted" : this.wiring.formerly ? "removed" : "present" };
      },
      wake: () => neighbours.wake(this),
      onStanding: () => this.definition.onChange(),
      onBug: (error) => this.#logBug(error),
      onClash: (object) => {
        const message = `controller ${this.wiring.name}: several rows disagree about ${object}; the last to change wins`;
        this.definition.recordEvent({ type: "Warning", reason: "RowsClash", message });
      },
    };
  }

  #after(delayMs: number, call: () => void): void {
    this.#cancelTimer?.();
    this.#cancelTimer = this.#surroundings.clock.after(delayMs, () => {
      this.#cancelTimer = undefined;
      call();
    });
  }

  /** An error that nobody foresaw may quote an object, so only where it came from is logged. */
  #logBug(error: unknown): void {
    const names = { operator: this.definition.name, controller: this.wiring.name };
    this.#surroundings.log.error({ ...names, ...originOf(error) }, "a controller failed");
  }
}
