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
  type Effect,
  isFight,
  mustKeepPace,
  noStreak,
  type Streak,
  type Waker,
  wakers,
} from "./detect.ts";

export interface Loop {
  readonly message: string;
  readonly holdMs: number;
}

interface Heard {
  readonly uid: string;
  readonly version: string;
  /** It is gone or only its status has changed, as may follow from any write. */
  readonly isAftermath: boolean;
}

interface Trail {
  streak: Streak;
  /** Of the last run that wrote. The writes themselves are kept only from the second such run on. */
  versions: readonly { readonly uid: string | undefined; readonly version: string | undefined }[];
  writes: readonly Write[];
  /** Since the last run began. A change can arrive before the answer to the write that made it, so it is judged later. */
  heard: Heard[];
  woken: Waker;
  /** What woke the run in progress, and how soon the one before it asked for it. */
  waker: Waker;
  askedMs: number;
  heldUntilMs: number;
  expiry?: NodeJS.Timeout;
}

/** An object that nothing wakes for this long has come to rest. */
const pauseMs = 1000;
/** A write that changes nothing wakes nobody, so it loops only if the controller asks to run again at once. */
const atOnceMs = 10;
const firstHoldMs = 1000;
/** A hold in a fight delays real edits too. */
const longestFightHoldMs = 30_000;
const maxHeard = 256;

/**
 * Makes the objects of one controller back off when their writes never come to rest. Only the runs that a loop itself
 * causes are put off: a real edit is reconciled at once. Nothing is kept for an object at rest.
 */
export class WriteLoops {
  readonly #longestHoldMs: number;
  readonly #trails = new Map<string, Trail>();

  constructor(longestHoldMs = 300_000) {
    this.#longestHoldMs = Math.max(longestHoldMs, firstHoldMs);
  }

  /** Call it whenever `key` is queued. */
  woke(key: string, cause: Change<KubeObject> | "request" | "news"): void {
    const trail = this.#trails.get(key);
    if (trail === undefined) return;
    clearTimeout(trail.expiry);
    if (typeof cause === "string") trail.woken = strongest([trail.woken, cause]);
    else if (trail.heard.length >= maxHeard) trail.woken = "news";
    else {
      const { uid, resourceVersion: version } = cause.object.metadata;
      const isAftermath =
        cause.type === "deleted" || (cause.type === "modified" && differOnlyInStatus(cause.previous, cause.object));
      trail.heard.push({ uid, version, isAftermath });
    }
  }

  /** Returns for how long the run is to be put off. With 0 it has begun, and `end` and `rest` must follow. */
  begin(key: string, { metadata }: KubeObject): number {
    const trail = this.#trails.get(key) ?? newTrail();
    this.#trails.set(key, trail);
    clearTimeout(trail.expiry);
    const waker = strongest([trail.woken, ...trail.heard.map((heard) => wakerOf(heard, trail, metadata.uid))]);
    const isHeld = waker === "echo" || waker === "request" || isFight(trail.streak);
    const waitMs = isHeld ? trail.heldUntilMs - performance.now() : 0;
    if (waitMs > 0) return waitMs;
    Object.assign(trail, { waker, woken: "echo", heard: [] });
    return 0;
  }

  /** Returns the loop that the run is part of, if any. `next` is absent if it threw. */
  end(key: string, writes: readonly Write[], next: ReconcileResult | undefined): Loop | undefined {
    const trail = this.#trails.get(key);
    if (trail === undefined) return undefined;
    const [earlier, isFirst] = [trail.writes, trail.versions.length === 0];
    const effect = effectOf(writes, trail);
    const streak = isFirst && effect === "none" ? undefined : afterRun(trail.streak, trail.waker, effect);
    if (streak === undefined) return void this.forget(key);
    if (streak.holds < trail.streak.holds) trail.heldUntilMs = 0;
    trail.streak = streak;
    trail.askedMs = next?.do === "runAgain" ? next.afterMs : Number.POSITIVE_INFINITY;
    if (trail.askedMs < pauseMs) trail.woken = strongest([trail.woken, "request"]);
    if (effect === "none") return undefined;
    trail.versions = writes.map(({ uid, result }) => ({ uid, version: result?.metadata.resourceVersion }));
    trail.writes = isFirst ? [] : [...writes];
    if (trail.askedMs < pauseMs && mustKeepPace(streak)) trail.heldUntilMs = performance.now() + trail.askedMs;
    if (streak.holds === 0) return undefined;
    const maxMs = Math.min(this.#longestHoldMs, isFight(streak) ? longestFightHoldMs : Number.POSITIVE_INFINITY);
    const holdMs = backoffMs({ minMs: firstHoldMs, maxMs }, streak.holds - 1);
    trail.heldUntilMs = performance.now() + holdMs;
    return { message: describeLoop(streak, earlier, writes), holdMs };
  }

  /** Call it once the caches have seen the run's writes. */
  rest(key: string): void {
    const trail = this.#trails.get(key);
    if (trail === undefined || trail.streak.holds > 0 || trail.heard.length > 0 || trail.woken !== "echo") return;
    trail.expiry = setTimeout(() => this.forget(key), pauseMs).unref();
  }

  forget(key: string): void {
    clearTimeout(this.#trails.get(key)?.expiry);
    this.#trails.delete(key);
  }
}

function newTrail(): Trail {
  const askedMs = Number.POSITIVE_INFINITY;
  return {
    streak: noStreak,
    versions: [],
    writes: [],
    heard: [],
    woken: "news",
    waker: "news",
    askedMs,
    heldUntilMs: 0,
  };
}

function strongest(all: readonly Waker[]): Waker {
  return wakers.findLast((waker) => all.includes(waker)) ?? "news";
}

function wakerOf({ uid, version, isAftermath }: Heard, { versions }: Trail, ownUid: string): Waker {
  const written = versions.filter((one) => one.uid === uid);
  if (written.length === 0) return "news";
  if (isAftermath || written.some((one) => one.version === version)) return "echo";
  return uid === ownUid ? "news" : "rival";
}

function effectOf(writes: readonly Write[], trail: Trail): Effect {
  const hasChanged = ({ uid, result }: Write): boolean =>
    !trail.versions.some((one) => one.uid === uid && one.version === result?.metadata.resourceVersion);
  const isBusy = writes.length > 0 && trail.askedMs < atOnceMs && trail.waker === "request";
  return isBusy || writes.some(hasChanged) ? compareWrites(trail.writes, writes) : "none";
}
