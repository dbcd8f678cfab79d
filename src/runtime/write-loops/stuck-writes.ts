/**
 * Objects whose writes loop or keep being refused. Their status may be the very thing that cannot be written, so an Event
 * says it, and is repeated for as long as it is true.
 */
import { hasCode } from "../../kube/errors.ts";
import type { Event } from "../../kube/objects/kinds.ts";
import type { KubeObject } from "../../kube/objects/object.ts";
import type { Events } from "../status/events.ts";
import type { Health } from "../status/health.ts";
import { safeMessageOf } from "../status/write-errors.ts";

const writeFixes = {
  WriteRefused: "Remove the cause that the server names. Keelson tries again at least once a minute",
  WriteLoop: "Have the mutating webhook or the controller that changes this object leave it alone",
} as const;
type Reason = keyof typeof writeFixes;

const resumed = "WritesResumed";
/** Of all the Events that `stuckByEvents` goes by. */
export const writeReasons: readonly string[] = [...Object.keys(writeFixes), resumed];

const repeatMs = 60_000;
/** A process that has ended takes nothing back, so its word lapses. */
const lapseMs = 3 * repeatMs;
/** Conflicts are ordinary for much longer than other refusals are. */
const patience = { attempts: 3, forMs: 1000, conflictsForMs: 5000 };

interface Stuck {
  readonly object: KubeObject;
  readonly reason: Reason;
  readonly message: string;
  readonly repeating: NodeJS.Timeout;
}

export class StuckWrites {
  readonly #events: Pick<Events, "record">;
  readonly #stuck = new Map<string, Stuck>();
  readonly #refusals = new Map<string, { readonly sinceMs: number; readonly attempts: number }>();

  constructor(events: Pick<Events, "record">) {
    this.#events = events;
  }

  healthOf(key: string): Health | undefined {
    const stuck = this.#stuck.get(key);
    return stuck && healthFor(stuck.reason, stuck.message);
  }

  /** Returns whether the refusals have now lasted long enough to count as stuck. */
  refused(key: string, object: KubeObject, error: unknown, nowMs: number): boolean {
    const { sinceMs = nowMs, attempts = 0 } = this.#refusals.get(key) ?? {};
    this.#refusals.set(key, { sinceMs, attempts: attempts + 1 });
    const forMs = hasCode(error, 409) ? patience.conflictsForMs : patience.forMs;
    const isStuck = attempts + 1 >= patience.attempts && nowMs - sinceMs >= forMs;
    if (isStuck) this.#set(key, object, "WriteRefused", safeMessageOf(error));
    return isStuck;
  }

  looping(key: string, object: KubeObject, message: string): void {
    this.#refusals.delete(key);
    this.#set(key, object, "WriteLoop", message);
  }

  /** Also for an object that is gone, so that a successor of its name does not seem stuck. */
  recovered(key: string): void {
    const { object } = this.#stuck.get(key) ?? {};
    this.#forget(key);
    if (object)
      this.#events.record(object, {
        type: "Normal",
        reason: resumed,
        message: "Its writes are no longer stuck",
        paced: true,
      });
  }

  close(): void {
    for (const key of this.#stuck.keys()) this.#forget(key);
  }

  #forget(key: string): void {
    clearInterval(this.#stuck.get(key)?.repeating);
    this.#stuck.delete(key);
    this.#refusals.delete(key);
  }

  #set(key: string, object: KubeObject, reason: Reason, message: string): void {
    const before = this.#stuck.get(key);
    const repeating = before?.repeating ?? setInterval(() => this.#announce(key), repeatMs).unref();
    this.#stuck.set(key, { object, reason, message, repeating });
    if (before === undefined) this.#announce(key);
  }

  #announce(key: string): void {
    const stuck = this.#stuck.get(key);
    if (stuck === undefined) return;
    this.#events.record(stuck.object, { type: "Warning", reason: stuck.reason, message: stuck.message, paced: true });
  }
}

interface Named {
  readonly kind?: string;
  readonly namespace?: string;
  readonly name?: string;
}

/** Looks up an object whose latest word among `events` is that it is stuck. */
export function stuckByEvents(events: readonly Event[], nowMs: number): (object: Named) => Health | undefined {
  const idOf = ({ kind, namespace = "", name }: Named): string => `${kind} ${namespace}/${name}`;
  const timeOf = ({ lastTimestamp = "" }: Event): number => Date.parse(lastTimestamp);
  const versionOf = ({ metadata }: Event): number => Number(metadata.resourceVersion);
  const stuck = new Map<string, Health>();
  const current = events
    .filter((event) => event.reportingComponent?.startsWith("keelson-") && nowMs - timeOf(event) < lapseMs)
    // Times are in whole seconds.
    .sort((left, right) => timeOf(left) - timeOf(right) || versionOf(left) - versionOf(right));
  for (const { involvedObject, reason, message = "" } of current) {
    if (reason === resumed) stuck.delete(idOf(involvedObject));
    else if (isWriteReason(reason)) stuck.set(idOf(involvedObject), healthFor(reason, message));
  }
  return (object) => stuck.get(idOf(object));
}

/** A module that says itself that the object is stuck knows better what to do, so its words come first. */
export function withStuckWrites(own: Health | undefined, stuck: Health | undefined): Health | undefined {
  if (stuck === undefined) return own;
  if (own?.state !== "Stuck") return stuck;
  const isTold = own.message.includes(stuck.message);
  return {
    ...own,
    message: isTold ? own.message : `${own.message}. Also: ${stuck.message}`,
    fix: own.fix ?? stuck.fix,
  };
}

function isWriteReason(reason: string | undefined): reason is Reason {
  return reason !== undefined && Object.hasOwn(writeFixes, reason);
}

function healthFor(reason: Reason, message: string): Health {
  return { state: "Stuck", reason, message, fix: writeFixes[reason] };
}
