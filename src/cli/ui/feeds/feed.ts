import { EventEmitter, once, setMaxListeners } from "node:events";
import { hashText } from "../../../formats/hash.ts";
import { stringifyJson } from "../../../formats/json.ts";
import { messageOf } from "../../../formats/text.ts";
import { Deadline, orAbort, pause } from "../../../kube/async/timing.ts";
import type { Source } from "../../../kube/cache/informer.ts";
import type { Client } from "../../../kube/client/client.ts";
import { type DetailContext, type Readable, readable } from "../../../runtime/status/detail.ts";
import type { Freshness, Snapshot } from "../api/snapshot.ts";
import { probe, probeTimeoutMs } from "./probe.ts";
import { Watches } from "./watches.ts";

export interface FeedSource {
  read(context: DetailContext): Promise<unknown>;
  /** The least time between two reads, unless the user asks for one. */
  readonly gapMs: number;
  /** The time after which it is read again, though no watch has reported a change. */
  readonly intervalMs: number;
  /** For how long after a change the content still counts as live, so that a busy page does not flicker. */
  readonly graceMs: number;
  /** Whether it depends on more than it watches. It then never counts as live. */
  readonly isPartlyWatched?: boolean;
}

const probeIntervalMs = 2000;
const pollMs = 2000;
const retryMs = 3000;
/** In a large cluster that keeps changing, content is always a read or two behind. Only after this long is it outdated. */
const maxBehindMs = 20_000;

/** Keeps the content of one page current, and knows when it is not. Times are by the wall clock, which counts sleep. */
export class Feed {
  readonly #client: Client;
  readonly #source: FeedSource;
  readonly #stopped = new AbortController();
  readonly #events = new EventEmitter().setMaxListeners(0);
  readonly #watches: Watches;
  #content: { readonly value: Readable<unknown>; readonly revision: string; readonly readAtMs: number } | undefined;
  #read: AbortController | undefined;
  #failure: string | undefined;
  #outage: string | undefined;
  #probedAtMs = Date.now();
  #mayAbandonRead = true;
  #isRefreshWanted = false;
  /** When the next read is wanted, and the earliest time that the rate limit allows. */
  #dueAtMs = 0;
  #allowedAtMs = 0;
  /** When the content stops counting as current. A read clears the second as it begins, and takes it over as it ends. */
  #behindAtMs = Number.POSITIVE_INFINITY;
  #nextBehindAtMs = Number.POSITIVE_INFINITY;

  constructor(client: Client, source: FeedSource) {
    this.#client = client.with({ signal: this.#stopped.signal });
    this.#source = source;
    // Each open tab listens to the signal.
    setMaxListeners(0, this.#stopped.signal);
    this.#watches = new Watches(client, {
      onChange: () => this.#invalidate(source.graceMs),
      onGap: () => this.#readSoon(),
    });
    void this.#readLoop();
    void this.#probeLoop();
  }

  /** Answers at once if the caller's revision is old. Otherwise it waits for news, for at most `waitMs`. */
  async snapshot(knownRevision: string | undefined, waitMs: number): Promise<Snapshot<unknown>> {
    if (knownRevision === (this.#content?.revision ?? "")) await this.#wait("news", waitMs);
    const { value, revision = "", readAtMs } = this.#content ?? {};
    const content = revision === knownRevision ? undefined : value;
    return { freshness: this.#freshness(), isReading: this.#read !== undefined, readAtMs, revision, content };
  }

  /** Reads again without waiting for the rate limit. A read that has begun may miss a change, so another follows it. */
  refresh(): void {
    this.#isRefreshWanted = true;
    this.#readSoon();
  }

  stop(): void {
    this.#stopped.abort();
    this.#read?.abort();
    this.#watches.stop();
  }

  #freshness(): Freshness {
    const nowMs = Date.now();
    if (this.#outage !== undefined) return { is: "disconnected", message: this.#outage };
    if (this.#failure !== undefined) return { is: "failed", message: this.#failure };
    if (this.#content === undefined) return { is: "loading" };
    if (nowMs >= this.#behindAtMs + maxBehindMs || this.#isProbeOverdue(nowMs)) return { is: "outdated" };
    if (nowMs >= this.#behindAtMs) return { is: "behind" };
    const isWatched = this.#watches.areComplete && !this.#source.isPartlyWatched;
    return { is: isWatched && this.#content.value.is !== "forbidden" ? "live" : "polled" };
  }

  /** This happens when the machine has slept, or the server keeps asking for the probe to be repeated later. */
  #isProbeOverdue(nowMs: number): boolean {
    return nowMs - this.#probedAtMs > 2 * (probeIntervalMs + probeTimeoutMs);
  }

  #invalidate(graceMs: number): void {
    this.#nextBehindAtMs = Math.min(this.#nextBehindAtMs, Date.now() + graceMs);
    this.#behindAtMs = Math.min(this.#behindAtMs, this.#nextBehindAtMs);
    this.#readSoon();
  }

  #readSoon(): void {
    this.#dueAtMs = 0;
    this.#events.emit("due");
  }

  async #wait(event: "news" | "due", waitMs: number): Promise<void> {
    const deadline = new Deadline(this.#stopped.signal, waitMs, () => new Error("nothing has happened"));
    await once(this.#events, event, { signal: deadline.signal }).catch(() => undefined);
    deadline.end();
  }

  async #readLoop(): Promise<void> {
    while (!this.#stopped.signal.aborted) {
      const nextAtMs = this.#isRefreshWanted ? 0 : Math.max(this.#dueAtMs, this.#allowedAtMs);
      const waitMs = this.#outage === undefined ? nextAtMs - Date.now() : retryMs;
      if (waitMs > 0) await this.#wait("due", Math.min(waitMs, retryMs));
      else await this.#readOnce();
    }
  }

  async #readOnce(): Promise<void> {
    const { gapMs, intervalMs } = this.#source;
    const startedMs = Date.now();
    this.#isRefreshWanted = false;
    this.#read = new AbortController();
    const { signal } = this.#read;
    // Each request of a read listens to the signal.
    setMaxListeners(0, signal);
    this.#dueAtMs = startedMs + intervalMs;
    this.#nextBehindAtMs = Number.POSITIVE_INFINITY;
    this.#events.emit("news");
    const sources: Source[] = [];
    const context: DetailContext = {
      client: this.#client.with({ signal }),
      watch: (source) => sources.push(source),
      poll: () => {
        this.#dueAtMs = Math.min(this.#dueAtMs, startedMs + pollMs);
      },
    };
    try {
      const value = await orAbort(readable(this.#source.read(context)), signal);
      const tookMs = Date.now() - startedMs;
      this.#content = { value, revision: hashText(stringifyJson(value), 16), readAtMs: startedMs };
      this.#failure = undefined;
      this.#mayAbandonRead = true;
      // The pause lasts at least as long as the read did, to spare the API server.
      this.#allowedAtMs = Date.now() + Math.max(gapMs, tookMs);
      // The next read may hang, so the content also expires by its age.
      const expiresAtMs = Math.max(startedMs + intervalMs, this.#allowedAtMs) + 2 * tookMs + probeTimeoutMs;
      this.#behindAtMs = Math.min(this.#nextBehindAtMs, expiresAtMs);
      if (this.#outage === undefined) this.#watches.set(sources);
    } catch (error) {
      if (!signal.aborted) this.#failure = messageOf(error);
      this.#dueAtMs = 0;
      this.#allowedAtMs = signal.aborted ? 0 : Date.now() + Math.max(gapMs, retryMs);
    }
    this.#read = undefined;
    this.#events.emit("news");
  }

  async #probeLoop(): Promise<void> {
    const { signal } = this.#stopped;
    while (!signal.aborted) {
      const wasAsleep = this.#isProbeOverdue(Date.now());
      const outage = await probe(this.#client);
      if (signal.aborted) return;
      if (outage !== undefined || wasAsleep || this.#isProbeOverdue(Date.now())) this.#distrustConnection();
      const hasChanged = outage !== this.#outage;
      this.#outage = outage;
      this.#probedAtMs = Date.now();
      if (hasChanged) for (const event of ["due", "news"]) this.#events.emit(event);
      await pause(probeIntervalMs, signal);
    }
  }

  /** Watches and reads on a silent connection would wait for minutes, so they start again on a new one. */
  #distrustConnection(): void {
    this.#client.reconnect();
    this.#watches.stop();
    this.#allowedAtMs = 0;
    // Any number of changes may have been missed, so the content is outdated at once.
    this.#invalidate(-maxBehindMs);
    // A read that keeps this process busy can itself make the probe late. So of two reads in a row, one may end.
    if (this.#read === undefined || !this.#mayAbandonRead) return;
    this.#mayAbandonRead = false;
    this.#read.abort();
  }
}
