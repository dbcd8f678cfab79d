import { randomUUID } from "node:crypto";
import type { Informers } from "../../kube/cache/informers.ts";
import type { Change } from "../../kube/cache/store.ts";
import type { Client, Write } from "../../kube/client/client.ts";
import { isLater } from "../../kube/client/resource-versions.ts";
import { hasCode, UnavailableError } from "../../kube/errors.ts";
import { controllerOf, groupOf, type KubeObject, keyOf, type ObjectRef, refOf } from "../../kube/objects/object.ts";
import type { Log } from "../log.ts";
import type { Metrics, ObjectState } from "../metrics/metrics.ts";
import { done, failed, type ReconcileResult, retry } from "../queue/result.ts";
import type { Priority } from "../queue/work-queue.ts";
import { Workers } from "../queue/workers.ts";
import type { EventRecorder } from "../status/events.ts";
import { differOnlyInStatus, writeNotReady } from "../status/status.ts";
import { denialSource, isRefusedWrite, safeMessageOf } from "../status/write-errors.ts";
import { StuckWrites, withStuckWrites } from "../write-loops/stuck-writes.ts";
import { WriteLoops } from "../write-loops/write-loops.ts";
import type { ModuleCache } from "./cache.ts";
import type { Controller, ReconcileContext, Relation } from "./controller.ts";
import { reconcileWithFinalizer } from "./finalizer.ts";
import { ObjectWatches } from "./object-watches.ts";
import { waitForWritesInCache } from "./own-writes.ts";

export interface RunnerDependencies {
  /** Already carries the module's field manager and its leadership check. */
  readonly client: Client;
  readonly cache: ModuleCache;
  readonly informers: Informers;
  readonly events: EventRecorder;
  readonly metrics: Metrics;
  readonly log: Log;
  readonly assertLeading: () => void;
  /** Cuts short whatever is running. */
  readonly abort: AbortSignal;
}

const resyncMs = 10 * 3_600_000;
/** No watch reports a raised quota or a removed policy, so a refused write is retried at least this often. */
const refusedRetryMs = 60_000;

/** Turns changes into keys, and keys into calls of one controller. */
export class ControllerRunner {
  readonly #controller: Controller;
  readonly #dependencies: RunnerDependencies;
  readonly #workers: Workers;
  readonly #watches = new Map<string, ObjectWatches>();
  /** The latest reconcile of each key that is being processed. */
  readonly #runs = new Map<string, { readonly log: Log; readonly writes: Write[] }>();
  readonly #loops: WriteLoops;
  readonly #stuck: StuckWrites;
  #resync: NodeJS.Timeout | undefined;

  constructor(controller: Controller, dependencies: RunnerDependencies) {
    this.#controller = controller;
    this.#dependencies = dependencies;
    this.#loops = new WriteLoops(controller.backoff?.maxMs);
    this.#stuck = new StuckWrites(dependencies.events);
    this.#workers = new Workers({
      name: controller.name,
      concurrency: controller.concurrency,
      timeoutMs: controller.timeoutMs,
      backoff: controller.backoff,
      metrics: dependencies.metrics,
      work: (key, signal) => this.#work(key, signal),
      onError: (key, error) => this.#failed(key, error),
      holdUntil: (key) => this.#waitForOwnWrites(key),
    });
    dependencies.cache.subscribe(controller.for);
    for (const { watched } of this.#relations()) dependencies.cache.subscribe(watched);
  }

  /** Call once the cache has synced and this process leads. */
  start(): void {
    const { cache, abort } = this.#dependencies;
    const { for: kind } = this.#controller;
    cache.subscribe(kind, { onChange: (change) => this.#enqueue([change.object.metadata], change) });
    for (const relation of this.#relations()) {
      cache.subscribe(relation.watched, {
        onChange: (change) => {
          this.#enqueue(relation.affected(change.object, cache), change);
          if (change.type === "modified") this.#enqueue(relation.affected(change.previous, cache), change);
        },
      });
    }
    this.#resync = setInterval(() => {
      for (const { metadata } of cache.list(kind)) this.#workers.add(keyOf(metadata), "routine");
    }, resyncMs);
    this.#dependencies.metrics.objects.add(this.#objectStates);
    this.#workers.start(abort);
  }

  drain(): Promise<void> {
    clearInterval(this.#resync);
    this.#stuck.close();
    this.#dependencies.metrics.objects.delete(this.#objectStates);
    return this.#workers.drain();
  }

  readonly #objectStates = (): ObjectState[] => {
    const { for: watched, health } = this.#controller;
    if (health === undefined) return [];
    return this.#dependencies.cache.list(watched).flatMap((object) => {
      const { namespace = "", name } = object.metadata;
      const found = withStuckWrites(health(object, Date.now()), this.#stuck.healthOf(keyOf(object.metadata)));
      return found ? [{ kind: watched.kind, namespace, name, state: found.state, reason: found.reason }] : [];
    });
  };

  #relations(): Relation[] {
    const { for: kind, owns = [], watches = [] } = this.#controller;
    const affected = (child: KubeObject): ObjectRef[] => {
      const owner = controllerOf(child);
      if (owner?.kind !== kind.kind || groupOf(owner) !== groupOf(kind)) return [];
      return [{ name: owner.name, namespace: kind.namespaced ? child.metadata.namespace : undefined }];
    };
    return [...owns.map((watched) => ({ watched, affected })), ...watches];
  }

  #enqueue(refs: readonly ObjectRef[], change: Change<KubeObject>): void {
    const priority = change.type === "added" && change.initial ? "routine" : "change";
    for (const ref of refs) this.#wake(keyOf(ref), change, priority);
  }

  #wake(key: string, cause: Change<KubeObject> | "request" | "external", priority?: Priority): void {
    if (typeof cause !== "string" && this.#isOwnStatus(key, cause)) return;
    this.#loops.noteTrigger(key, cause);
    this.#workers.add(key, priority);
  }

  #isOwnStatus(key: string, change: Change<KubeObject>): boolean {
    const { for: kind, ownsStatus } = this.#controller;
    if (!ownsStatus || change.type !== "modified") return false;
    const { object, previous } = change;
    const isOwn = object.kind === kind.kind && groupOf(object) === groupOf(kind) && keyOf(object.metadata) === key;
    // A restore of etcd puts an earlier status back, which must be reconciled.
    const isForward = isLater(object.metadata.resourceVersion, previous.metadata.resourceVersion);
    return isOwn && isForward && differOnlyInStatus(previous, object);
  }

  async #work(key: string, signal: AbortSignal): Promise<ReconcileResult> {
    const controller = this.#controller;
    const object = this.#dependencies.cache.get(controller.for, refOf(key));
    const heldMs = object === undefined ? 0 : this.#loops.begin(key, object);
    if (heldMs > 0) return done(heldMs);
    let isComplete = false;
    try {
      if (object === undefined) {
        isComplete = true;
        this.#loops.forget(key);
        this.#stuck.recovered(key);
        controller.forget?.(refOf(key));
        return done();
      }
      const writes: Write[] = [];
      const context = this.#contextFor(key, object, writes, signal);
      const outcome = await this.#reconcile(object, context).catch(async (error: unknown) => {
        this.#loops.end(key, writes, undefined);
        if (!hasCode(error, 409)) await this.#reportFailure(object, error, context);
        throw error;
      });
      isComplete = true;
      const loop = this.#loops.end(key, writes, outcome);
      if (loop !== undefined) {
        context.log.warn({ error: loop.message, holdMs: loop.holdMs }, "write loop");
        this.#stuck.looping(key, object, loop.message);
        // Only another run can find that the loop is over.
        return done(loop.holdMs);
      }
      this.#stuck.recovered(key);
      return outcome;
    } finally {
      const watches = this.#watches.get(key);
      watches?.endRun(isComplete);
      if (watches?.informers.length === 0) this.#watches.delete(key);
    }
  }

  async #reconcile(object: KubeObject, context: ReconcileContext): Promise<ReconcileResult> {
    const controller = this.#controller;
    const { finalizer } = controller;
    return finalizer
      ? reconcileWithFinalizer(controller, finalizer, object, context)
      : controller.reconcile(object, context);
  }

  #contextFor(key: string, object: KubeObject, writes: Write[], signal: AbortSignal): ReconcileContext {
    const { client, cache, events, informers, assertLeading } = this.#dependencies;
    const log = this.#dependencies.log.child({
      controller: this.#controller.name,
      object: key,
      reconcileID: randomUUID(),
    });
    this.#runs.set(key, { log, writes });
    return {
      cache,
      log,
      signal,
      client: client.with({ signal, afterWrite: (write) => writes.push(write) }),
      recordEvent: (event) => events.record(object, event),
      wake: () => this.#wake(key, "request"),
      assertLeading: () => {
        signal.throwIfAborted();
        assertLeading();
      },
      watch: (source, isRelevant = () => true) => {
        const watches = this.#watches.get(key) ?? new ObjectWatches(informers, (cause) => this.#wake(key, cause));
        this.#watches.set(key, watches);
        return watches.watch(source, isRelevant as never, signal) as never;
      },
    };
  }

  async #reportFailure(object: KubeObject, error: unknown, context: ReconcileContext): Promise<void> {
    if (!this.#controller.ownsStatus || context.signal.aborted) return;
    await writeNotReady(context.client, object, reasonFor(error), safeMessageOf(error)).catch((failure: unknown) => {
      context.log.debug({ error: safeMessageOf(failure) }, "could not put the failure in the status");
    });
  }

  #failed(key: string, error: unknown): ReconcileResult {
    const { cache, events, abort } = this.#dependencies;
    const log = this.#runs.get(key)?.log ?? this.#dependencies.log;
    const object = cache.get(this.#controller.for, refOf(key));
    const message = safeMessageOf(error);
    const isRefused = isRefusedWrite(error) && !abort.aborted;
    const isStuck = isRefused && object !== undefined && this.#stuck.refused(key, object, error, performance.now());
    if ((hasCode(error, 409) && !isStuck) || abort.aborted) {
      log.debug({ error: message }, "will look again");
      return retry();
    }
    const isBug = error instanceof TypeError || error instanceof RangeError;
    log.error({ error: message, stack: isBug ? error.stack : undefined }, "reconcile failed");
    if (object && !isStuck) events.record(object, { type: "Warning", reason: reasonFor(error), message });
    return failed(isRefused ? refusedRetryMs : undefined);
  }

  async #waitForOwnWrites(key: string): Promise<void> {
    const { cache, abort } = this.#dependencies;
    const run = this.#runs.get(key);
    this.#runs.delete(key);
    if (run === undefined || run.writes.length === 0) return this.#loops.expireIfIdle(key);
    const informers = [...cache.informers(), ...(this.#watches.get(key)?.informers ?? [])];
    const caughtUp = await waitForWritesInCache(run.writes, informers, abort);
    if (!caughtUp && !abort.aborted)
      run.log.warn("the cache has not seen this object's last write; going on without it");
    this.#loops.expireIfIdle(key);
  }
}

function reasonFor(error: unknown): string {
  if (error instanceof UnavailableError) return error.reason;
  // Quotas and policies answer 403 too, and no role would help with those.
  return hasCode(error, 403) && denialSource(error) === undefined ? "Forbidden" : "ReconcileError";
}
