import { hashText } from "../../formats/hash.ts";
import { sameJson } from "../../formats/json.ts";
import type { Labels } from "../../formats/selector.ts";
import { messageOf } from "../../formats/text.ts";
import { microTimestamp } from "../../formats/time.ts";
import { Deadline, pause } from "../../kube/async/timing.ts";
import type { Client } from "../../kube/client/client.ts";
import { hasCode, ignoring, NetworkError } from "../../kube/errors.ts";
import { Lease } from "../../kube/objects/kinds.ts";
import type { ObjectRef } from "../../kube/objects/object.ts";
import type { Scope } from "../controller/cache.ts";
import type { Log } from "../log.ts";

const leaseSeconds = 15;
const renewDeadlineMs = 10_000;
const retryMs = 2000;
/** Short enough that a dead connection leaves time for a second try on a new one. */
const requestTimeoutMs = 4000;

type Annotations = () => Readonly<Record<string, string | undefined>>;

/** Installs with the same module and scope share a Lease, and so take turns. The chart computes the same name. */
export function leaseName(module: string, scope: Scope): string {
  const suffix = scope === "all" ? "" : `-${hashText([...new Set(scope)].sort().join(","), 10)}`;
  return `keelson-${module}${suffix}`;
}

/**
 * One candidate for one Lease.
 *
 * Others wait 15 s from when they last saw the Lease change, and the holder stops 10 s after it last sent a renewal that
 * succeeded. Both are measured on the local monotonic clock, so clocks need not agree. A request that was already on its
 * way when leadership ended is not stopped: destructive writes need their own preconditions.
 */
export class LeaderElector {
  readonly #client: Client;
  readonly #ref: ObjectRef;
  readonly #identity: string;
  readonly #log: Log;
  readonly #annotations: Annotations;
  #seen: { lease: Lease; atMs: number } | undefined;
  #validUntilMs = Number.NEGATIVE_INFINITY;
  #lastProblem: string | undefined;

  /**
   * Give it a client with connections of its own, so that no amount of other work delays a renewal. Each renewal sets the
   * annotations that `annotations` returns, and removes those that are `undefined`.
   */
  constructor(client: Client, ref: ObjectRef, identity: string, log: Log, annotations: Annotations = () => ({})) {
    this.#annotations = annotations;
    this.#client = client.with({ timeoutMs: requestTimeoutMs });
    this.#ref = ref;
    this.#identity = identity;
    this.#log = log.child({ lease: ref.name });
  }

  /** Reads the clock instead of trusting a timer, because timers fire late after a stall. */
  assertLeading(): void {
    if (performance.now() >= this.#validUntilMs) throw this.#lost();
  }

  /** Resolves to the Lease once it is ours, or to `undefined` if `signal` aborts first. */
  async acquire(signal: AbortSignal): Promise<Lease | undefined> {
    while (!signal.aborted) {
      if (await this.#attempt((client) => this.#tryAcquire(client), renewDeadlineMs, signal)) return this.#seen?.lease;
      await pause(retryMs * (1 + Math.random() / 5), signal);
    }
    return undefined;
  }

  /** Renews until `signal` aborts. Rejects when leadership is lost. */
  async keepRenewing(signal: AbortSignal): Promise<void> {
    for (;;) {
      await pause(Math.min(retryMs, Math.max(0, this.#validUntilMs - performance.now())), signal);
      if (signal.aborted) return;
      this.assertLeading();
      await this.#attempt((client) => this.#renew(client), this.#validUntilMs - performance.now());
      this.assertLeading();
    }
  }

  /** Lets the next candidate in at once. Call it only when no work is running. */
  async release(): Promise<void> {
    const lease = this.#seen?.lease;
    const leading = performance.now() < this.#validUntilMs;
    this.#validUntilMs = Number.NEGATIVE_INFINITY;
    if (lease === undefined || !leading) return;
    await this.#attempt(async (client) => {
      await client.update(Lease, {
        ...lease,
        spec: { ...lease.spec, holderIdentity: "", leaseDurationSeconds: 1 },
      });
      return true;
    }, requestTimeoutMs);
  }

  async #tryAcquire(client: Client): Promise<boolean> {
    const lease = await client.get(Lease, this.#ref);
    if (lease !== undefined && (this.#seen === undefined || !sameJson(lease.spec, this.#seen.lease.spec))) {
      this.#seen = { lease, atMs: performance.now() };
    }
    // A Lease that was deleted under its holder still runs out first: the holder does not know yet.
    const { holderIdentity, leaseDurationSeconds = leaseSeconds } = this.#seen?.lease.spec ?? {};
    const expired = performance.now() - (this.#seen?.atMs ?? 0) >= leaseDurationSeconds * 1000;
    if (holderIdentity && holderIdentity !== this.#identity && !expired) return false;
    return this.#write(lease, client);
  }

  async #renew(client: Client): Promise<boolean> {
    const guarded = client.with({ beforeWrite: () => this.assertLeading() });
    if (await this.#write(this.#seen?.lease, guarded).catch(ignoring(404, 409))) return true;
    const lease = await client.get(Lease, this.#ref);
    if (lease === undefined || lease.spec?.holderIdentity === this.#identity) return this.#write(lease, guarded);
    this.#validUntilMs = Number.NEGATIVE_INFINITY;
    this.#lastProblem = `it is now held by ${lease.spec?.holderIdentity || "no one"}`;
    return false;
  }

  async #write(current: Lease | undefined, client: Client): Promise<true> {
    const now = microTimestamp(Date.now());
    const before = current?.spec;
    const ours = before?.holderIdentity === this.#identity;
    const spec = {
      holderIdentity: this.#identity,
      leaseDurationSeconds: leaseSeconds,
      acquireTime: ours ? before.acquireTime : now,
      renewTime: now,
      leaseTransitions: (before?.leaseTransitions ?? 0) + (ours || current === undefined ? 0 : 1),
    };
    const annotations = { ...current?.metadata.annotations, ...this.#annotations() } as Labels;
    const sentMs = performance.now();
    const lease = await (current === undefined
      ? client.create(Lease, { metadata: this.#ref, spec })
      : client.update(Lease, { ...current, metadata: { ...current.metadata, annotations }, spec }));
    this.#seen = { lease, atMs: performance.now() };
    this.#validUntilMs = sentMs + renewDeadlineMs;
    this.#lastProblem = undefined;
    return true;
  }

  /** `limitMs` also covers waits for credentials and for `Retry-After`, which a request's own timeout does not. */
  async #attempt(step: (client: Client) => Promise<boolean>, limitMs: number, signal?: AbortSignal): Promise<boolean> {
    const deadline = new Deadline(signal, limitMs, () => new Error("the API server did not answer in time"));
    try {
      return await step(this.#client.with({ signal: deadline.signal }));
    } catch (error) {
      // A closed client means that the process is ending, and the cause of that must stay its last line.
      if (hasCode(error, 409) || signal?.aborted || this.#client.isClosed) return false;
      if (error instanceof NetworkError) this.#client.reconnect();
      if (this.#lastProblem !== messageOf(error)) this.#log.warn({ error: messageOf(error) }, "cannot use the Lease");
      this.#lastProblem = messageOf(error);
      return false;
    } finally {
      deadline.end();
    }
  }

  #lost(): Error {
    const why = this.#lastProblem ?? `it was not renewed for ${renewDeadlineMs / 1000} s`;
    return new Error(`lost Lease ${this.#ref.namespace}/${this.#ref.name}: ${why}`);
  }
}
