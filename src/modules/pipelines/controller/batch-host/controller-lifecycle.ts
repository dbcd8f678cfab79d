import { backoffMs } from "../../../../kube/async/timing.ts";
import { originOf } from "../../../../runtime/log.ts";
import type { NotReadyReason } from "../../api/not-ready.ts";
import type { Cluster } from "../../cluster/cluster.ts";
import { PipelineError } from "../../engine/engine.ts";
import type { SharedBudget } from "../../observe/cache/memory-budget.ts";
import type { SourceCaches } from "../../observe/cache/source-cache.ts";
import { ViewAccess } from "../../observe/view-access.ts";
import type { ControllerConfig, KindRef } from "../../spec/parse.ts";
import type { ControllerMetrics } from "../../status/metrics.ts";
import type { ControllerState } from "../../status/status.ts";
import { viewId } from "../../views/store.ts";
import type { HostQueries } from "../targets/options.ts";
import { type CompiledController, CompileError, compile, sameKinds } from "./compile.ts";
import { ControllerInstance, type InstanceOptions } from "./controller-instance.ts";
import type { HostDependencies, OperatorDefinition } from "./options.ts";

/** What a controller needs from `Host`. */
export interface ControllerHost {
  readonly budget: SharedBudget;
  readonly sourceCaches: SourceCaches;
  nextSerial(): number;
  queriesFor(controller: ControllerLifecycle): HostQueries;
  wake(controller: ControllerLifecycle): void;
  /** A controller has started or lost an instance, or its access to views has changed. */
  controllerChanged(): void;
}

const syncing: NotReadyReason = { is: "syncing", message: "still starting" };
const compileBackoff = { minMs: 500, maxMs: 30_000 };
/** For a controller that has reached a limit, or whose views do not settle. */
const restartBackoff = { minMs: 10_000, maxMs: 300_000 };
const maxErrors = 10;

/** One controller with one spec. It compiles the spec, runs an instance, and starts a new one after a failure. */
export class ControllerLifecycle {
  readonly config: ControllerConfig;
  readonly viewAccess: ViewAccess;
  readonly metrics: ControllerMetrics;
  /** Updated in place, for its callbacks. A change that affects the controller replaces the whole lifecycle. */
  definition: OperatorDefinition;
  instance: ControllerInstance | undefined;
  serial = 0;
  /** A kind that it names does not exist. A removed controller then has nothing to retract. */
  lacksKind = false;
  /** The spec does not compile, so there is no retry. */
  isInvalid = false;
  readonly #dependencies: HostDependencies;
  readonly #host: ControllerHost;
  readonly #cluster: Cluster;
  #notReady: NotReadyReason | undefined = syncing;
  #cancelTimer: (() => void) | undefined;
  #isCompiling = false;
  #failures = { compile: 0, run: 0 };
  #closed = false;

  constructor(
    config: ControllerConfig,
    definition: OperatorDefinition,
    metrics: ControllerMetrics,
    dependencies: HostDependencies,
    host: ControllerHost,
  ) {
    this.config = config;
    this.definition = definition;
    this.metrics = metrics;
    this.#dependencies = dependencies;
    this.#host = host;
    this.#cluster = dependencies.clusterFor(definition.account?.user);
    this.viewAccess = new ViewAccess(this.#cluster, dependencies.clock, () => host.controllerChanged());
    if (definition.blockedBy === undefined) void this.#compile();
    else this.#notReady = definition.blockedBy;
  }

  /** Why it cannot run, without regard to other controllers. */
  get notReady(): NotReadyReason | undefined {
    return this.#notReady ?? this.viewAccess.notReady ?? this.instance?.notReady;
  }

  /** Leaves out views that it may not write, so that it cannot block their readers. */
  get views(): Pick<ControllerConfig, "viewsRead" | "viewsWritten"> {
    const { viewsRead, viewsWritten } = this.config;
    const { unwritable } = this.viewAccess;
    return { viewsRead, viewsWritten: viewsWritten.filter((view) => !unwritable.includes(viewId(view))) };
  }

  get isCompiling(): boolean {
    return this.#isCompiling;
  }

  /** Whether a target can get any row while the `isEmpty` views are empty. False until it has compiled. */
  mayFill({ field }: KindRef, isEmpty: (view: KindRef) => boolean): boolean {
    const { sources, targets, viewsRead } = this.config;
    const target = targets.findIndex((one) => one.field === field);
    const isEmptySource = (index: number): boolean =>
      viewsRead.some((view) => view.field === sources[index]?.field && isEmpty(view));
    return this.instance?.compiled.program?.mayHaveRows(target, isEmptySource) ?? false;
  }

  /** Some CRD has changed, so a kind that was missing may be there now. */
  retryCompile(): void {
    if (!this.lacksKind && !this.instance?.isKindGone) return;
    this.#failures.compile = 0;
    this.#after(0, () => void this.#compile());
  }

  /** Call after a watch may have failed. If its API version is gone, discovery may now have another. */
  recompileIfKindIsGone(): void {
    if (this.instance?.isKindGone && this.#cancelTimer === undefined && !this.#isCompiling) this.#compileLater();
  }

  /** Forgets its rows without retracting them, as a restart of the process would. */
  restart(): void {
    if (this.instance !== undefined) this.#start(this.instance.compiled);
  }

  /** Drops all its rows, leaves its targets as they are, and starts afresh later. */
  fail(error: unknown): void {
    if (!(error instanceof PipelineError)) this.#logUnexpectedError(error);
    const message = error instanceof PipelineError ? error.message : "it failed; the operator's log says where";
    this.#notReady = { is: "stopped", message };
    this.#replace(undefined);
    this.#after(backoffMs(restartBackoff, this.#failures.run++), () => void this.#compile());
  }

  /** Pauses it for a back-off period, and keeps its rows. */
  pause(message: string): void {
    this.#notReady = { is: "failing", message };
    this.#after(backoffMs(restartBackoff, this.#failures.run++), () => {
      this.#notReady = undefined;
      this.#host.wake(this);
    });
  }

  resetBackoff(): void {
    if (this.#notReady === undefined) this.#failures.run = 0;
  }

  close(): void {
    this.#closed = true;
    this.#cancelTimer?.();
    this.viewAccess.close();
    this.instance?.close();
    this.instance = undefined;
    this.#notReady = syncing;
  }

  async #compile(): Promise<void> {
    if (this.#isCompiling) return this.#compileLater();
    this.#isCompiling = true;
    const result = await compile(this.config, this.#cluster, this.#dependencies.compile).catch((error: unknown) => {
      if (error instanceof CompileError) return error;
      this.#logUnexpectedError(error);
      const message = `controller ${this.config.name} cannot be compiled; the operator's log says where`;
      return new CompileError("invalid", message);
    });
    this.#isCompiling = false;
    if (this.#closed) return;
    this.lacksKind = result instanceof CompileError && result.why === "kind-not-found";
    this.isInvalid = result instanceof CompileError && result.why === "invalid";
    if (result instanceof CompileError) {
      if (this.instance === undefined) this.#notReady = { is: "stopped", message: result.message };
      if (result.why !== "invalid") this.#compileLater();
      this.#host.controllerChanged();
    } else if (this.instance === undefined || !sameKinds(this.instance.compiled, result)) {
      this.#notReady = undefined;
      this.#failures.compile = 0;
      this.#start(result);
    }
  }

  #start(compiled: CompiledController): void {
    this.serial = this.#host.nextSerial();
    this.#replace(new ControllerInstance(this.#instanceOptions(compiled)));
  }

  #compileLater(): void {
    this.#after(backoffMs(compileBackoff, this.#failures.compile++), () => void this.#compile());
  }

  #replace(instance: ControllerInstance | undefined): void {
    this.instance?.close();
    this.instance = instance;
    this.#host.controllerChanged();
  }

  #instanceOptions(compiled: CompiledController): InstanceOptions {
    const host = this.#host;
    return {
      compiled,
      serial: this.serial,
      operator: this.definition,
      config: this.config,
      metrics: this.metrics,
      cluster: this.#cluster,
      dependencies: this.#dependencies,
      budget: host.budget,
      sourceCaches: host.sourceCaches,
      onEvicted: (instance, error) => this.instance === instance && this.fail(error),
      ...host.queriesFor(this),
      policy: () => {
        const { isDeleting } = this.definition;
        const deletes = this.definition.deletes === true && !this.config.removed?.kept;
        return { deletes, controller: isDeleting ? "deleted" : this.config.removed ? "removed" : "present" };
      },
      wake: () => host.wake(this),
      onStateChange: () => this.definition.onChange(),
      onUnexpectedError: (error) => this.#logUnexpectedError(error),
      onClash: (object) => {
        const message = `controller ${this.config.name}: several rows disagree about ${object}; the last to change wins`;
        this.definition.recordEvent({ type: "Warning", reason: "RowsClash", message });
      },
    };
  }

  #after(delayMs: number, call: () => void): void {
    this.#cancelTimer?.();
    this.#cancelTimer = this.#dependencies.clock.after(delayMs, () => {
      this.#cancelTimer = undefined;
      call();
    });
  }

  /** An unexpected error's message may quote an object, so log only where it was thrown. */
  #logUnexpectedError(error: unknown): void {
    const names = { operator: this.definition.name, controller: this.config.name };
    this.#dependencies.log.error({ ...names, ...originOf(error) }, "a controller failed");
  }
}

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
