/** Delays, or holds, the reconciles of an object whose writes loop. detect.ts decides what counts as a loop. */
import { backoffMs } from "../../kube/async/timing.ts";
import type { Change } from "../../kube/cache/store.ts";
import type { Write } from "../../kube/client/client.ts";
import type { KubeObject } from "../../kube/objects/object.ts";
import type { ReconcileResult } from "../queue/result.ts";
import { differOnlyInStatus } from "../status/status.ts";
import {
  afterRun,
  compareWrites,
  describeLoop,
  isContested,
  type LoopCounters,
  mustHonourRequeueDelay,
  type Trigger,
  triggers,
  type WriteComparison,
  zeroCounters,
} from "./detect.ts";

interface WriteLoop {
  readonly message: string;
  readonly holdMs: number;
}

interface SeenChange {
  readonly uid: string;
  readonly version: string;
  /** It is gone or only its status has changed, as may follow from any write. */
  readonly isSideEffect: boolean;
}

interface WriteHistory {
  counters: LoopCounters;
  /** The versions that the last writing reconcile left. The writes themselves are kept only from the second such run on. */
  versions: readonly { readonly uid: string | undefined; readonly version: string | undefined }[];
  writes: readonly Write[];
  /** Since the last run began. A change can arrive before the answer to the write that made it, so it is judged later. */
  seenChanges: SeenChange[];
  pendingTrigger: Trigger;
  /** What woke the run in progress, and how soon the one before it asked for it. */
  trigger: Trigger;
  requeueAfterMs: number;
  heldUntilMs: number;
  expiry?: NodeJS.Timeout;
}

/** An object that nothing triggers for this long is in no loop. */
const idleAfterMs = 1000;
/** A write that changes nothing wakes nobody, so it loops only if the controller asks to run again at once. */
const immediateRequeueMs = 10;
const firstHoldMs = 1000;
/** While another writer keeps undoing ours, the delay applies to real edits too, so it is kept short. */
const longestContestedHoldMs = 30_000;
const maxSeenChanges = 256;

/**
 * Makes the objects of one controller back off when their writes never stop. Only the reconciles that a loop itself
 * causes are delayed: a real edit is reconciled at once. Nothing is kept in memory for an idle object.
 */
export class WriteLoops {
  readonly #longestHoldMs: number;
  readonly #histories = new Map<string, WriteHistory>();

  constructor(longestHoldMs = 300_000) {
    this.#longestHoldMs = Math.max(longestHoldMs, firstHoldMs);
  }

  /** Call it whenever `key` is queued. */
  noteTrigger(key: string, cause: Change<KubeObject> | "request" | "external"): void {
    const history = this.#histories.get(key);
    if (history === undefined) return;
    clearTimeout(history.expiry);
    if (typeof cause === "string") history.pendingTrigger = strongest([history.pendingTrigger, cause]);
    else if (history.seenChanges.length >= maxSeenChanges) history.pendingTrigger = "external";
    else {
      const { uid, resourceVersion: version } = cause.object.metadata;
      const isSideEffect =
        cause.type === "deleted" || (cause.type === "modified" && differOnlyInStatus(cause.previous, cause.object));
      history.seenChanges.push({ uid, version, isSideEffect });
    }
  }

  /** Returns for how long the run is to be put off. With 0 it has begun, and `end` and `expireIfIdle` must follow. */
  begin(key: string, { metadata }: KubeObject): number {
    const history = this.#histories.get(key) ?? newHistory();
    this.#histories.set(key, history);
    clearTimeout(history.expiry);
    const trigger = strongest([
      history.pendingTrigger,
      ...history.seenChanges.map((change) => triggerOf(change, history, metadata.uid)),
    ]);
    const isHeld = trigger === "ownWrite" || trigger === "request" || isContested(history.counters);
    const waitMs = isHeld ? history.heldUntilMs - performance.now() : 0;
    if (waitMs > 0) return waitMs;
    history.trigger = trigger;
    history.pendingTrigger = "ownWrite";
    history.seenChanges = [];
    return 0;
  }

  /** Returns the loop that the run is part of, if any. `result` is absent if it threw. */
  end(key: string, writes: readonly Write[], result: ReconcileResult | undefined): WriteLoop | undefined {
    const history = this.#histories.get(key);
    if (history === undefined) return undefined;
    const [earlier, isFirst] = [history.writes, history.versions.length === 0];
    const effect = effectOf(writes, history);
    const counters = isFirst && effect === "none" ? undefined : afterRun(history.counters, history.trigger, effect);
    if (counters === undefined) return void this.forget(key);
    if (counters.holds < history.counters.holds) history.heldUntilMs = 0;
    history.counters = counters;
    history.requeueAfterMs = result?.do === "runAgain" ? result.afterMs : Number.POSITIVE_INFINITY;
    if (history.requeueAfterMs < idleAfterMs) history.pendingTrigger = strongest([history.pendingTrigger, "request"]);
    if (effect === "none") return undefined;
    history.versions = writes.map(({ uid, result }) => ({ uid, version: result?.metadata.resourceVersion }));
    history.writes = isFirst ? [] : [...writes];
    if (history.requeueAfterMs < idleAfterMs && mustHonourRequeueDelay(counters))
      history.heldUntilMs = performance.now() + history.requeueAfterMs;
    if (counters.holds === 0) return undefined;
    const maxMs = isContested(counters) ? Math.min(this.#longestHoldMs, longestContestedHoldMs) : this.#longestHoldMs;
    const holdMs = backoffMs({ minMs: firstHoldMs, maxMs }, counters.holds - 1);
    history.heldUntilMs = performance.now() + holdMs;
    return { message: describeLoop(counters, earlier, writes), holdMs };
  }

  /** Call it once the caches have seen the run's writes. */
  expireIfIdle(key: string): void {
    const history = this.#histories.get(key);
    if (history?.pendingTrigger !== "ownWrite" || history.counters.holds > 0 || history.seenChanges.length > 0) return;
    history.expiry = setTimeout(() => this.forget(key), idleAfterMs).unref();
  }

  forget(key: string): void {
    clearTimeout(this.#histories.get(key)?.expiry);
    this.#histories.delete(key);
  }
}

function newHistory(): WriteHistory {
  return {
    counters: zeroCounters,
    versions: [],
    writes: [],
    seenChanges: [],
    pendingTrigger: "external",
    trigger: "external",
    requeueAfterMs: Number.POSITIVE_INFINITY,
    heldUntilMs: 0,
  };
}

function strongest(all: readonly Trigger[]): Trigger {
  return triggers.findLast((trigger) => all.includes(trigger)) ?? "external";
}

function triggerOf({ uid, version, isSideEffect }: SeenChange, { versions }: WriteHistory, ownUid: string): Trigger {
  const written = versions.filter((one) => one.uid === uid);
  if (written.length === 0) return "external";
  if (isSideEffect || written.some((one) => one.version === version)) return "ownWrite";
  return uid === ownUid ? "external" : "otherWriter";
}

function effectOf(writes: readonly Write[], history: WriteHistory): WriteComparison {
  const hasChanged = ({ uid, result }: Write): boolean =>
    !history.versions.some((one) => one.uid === uid && one.version === result?.metadata.resourceVersion);
  const isBusy = writes.length > 0 && history.requeueAfterMs < immediateRequeueMs && history.trigger === "request";
  return isBusy || writes.some(hasChanged) ? compareWrites(history.writes, writes) : "none";
}
