/**
 * Objects whose writes loop or keep being refused. Their status may be the very thing that cannot be written, so an Event
 * says it, and is repeated for as long as it is true.
 */
import { hasCode } from "../../kube/errors.ts";
import type { Event } from "../../kube/objects/kinds.ts";
import type { KubeObject } from "../../kube/objects/object.ts";
import type { EventRecorder } from "../status/events.ts";
import type { Health } from "../status/health.ts";
import { safeMessageOf } from "../status/write-errors.ts";

const writeFixes = {
  WriteRefused: "Remove the cause that the server names. Keelson tries again at least once a minute",
  WriteLoop: "Have the mutating webhook or the controller that changes this object leave it alone",
} as const;
type Reason = keyof typeof writeFixes;

const resumed = "WritesResumed";
/** The reasons of all the Events that `stuckByEvents` reads. */
export const writeReasons: readonly string[] = [...Object.keys(writeFixes), resumed];

const repeatMs = 60_000;
/** An operator that has stopped records no `WritesResumed`, so an Event that is not repeated expires. */
const eventExpiryMs = 3 * repeatMs;
/** Conflicts are ordinary for much longer than other refusals are. */
const stuckAfter = { attempts: 3, forMs: 1000, conflictsForMs: 5000 };

interface Stuck {
  readonly object: KubeObject;
  readonly reason: Reason;
  readonly message: string;
  readonly repeating: NodeJS.Timeout;
}

export class StuckWrites {
  readonly #events: Pick<EventRecorder, "record">;
  readonly #stuck = new Map<string, Stuck>();
  readonly #refusals = new Map<string, { readonly sinceMs: number; readonly attempts: number }>();

  constructor(events: Pick<EventRecorder, "record">) {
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
    const forMs = hasCode(error, 409) ? stuckAfter.conflictsForMs : stuckAfter.forMs;
    const isStuck = attempts + 1 >= stuckAfter.attempts && nowMs - sinceMs >= forMs;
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
        skipRateLimit: true,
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
    this.#events.record(stuck.object, {
      type: "Warning",
      reason: stuck.reason,
      message: stuck.message,
      skipRateLimit: true,
    });
  }
}

interface Named {
  readonly kind?: string;
  readonly namespace?: string;
  readonly name?: string;
}

/** Looks up an object whose latest Event among `events` says that it is stuck. */
export function stuckByEvents(events: readonly Event[], nowMs: number): (object: Named) => Health | undefined {
  const idOf = ({ kind, namespace = "", name }: Named): string => `${kind} ${namespace}/${name}`;
  const timeOf = ({ lastTimestamp = "" }: Event): number => Date.parse(lastTimestamp);
  const versionOf = ({ metadata }: Event): number => Number(metadata.resourceVersion);
  const stuck = new Map<string, Health>();
  const current = events
    .filter((event) => event.reportingComponent?.startsWith("keelson-") && nowMs - timeOf(event) < eventExpiryMs)
    // Times are in whole seconds.
    .sort((left, right) => timeOf(left) - timeOf(right) || versionOf(left) - versionOf(right));
  for (const { involvedObject, reason, message = "" } of current) {
    if (reason === resumed) stuck.delete(idOf(involvedObject));
    else if (isWriteReason(reason)) stuck.set(idOf(involvedObject), healthFor(reason, message));
  }
  return (object) => stuck.get(idOf(object));
}

/** Combines both. If the module also finds the object stuck, its message and fix are more specific, and come first. */
export function withStuckWrites(own: Health | undefined, stuck: Health | undefined): Health | undefined {
  if (stuck === undefined) return own;
  if (own?.state !== "Stuck") return stuck;
  const isIncluded = own.message.includes(stuck.message);
  return {
    ...own,
    message: isIncluded ? own.message : `${own.message}. Also: ${stuck.message}`,
    fix: own.fix ?? stuck.fix,
  };
}

function isWriteReason(reason: string | undefined): reason is Reason {
  return reason !== undefined && Object.hasOwn(writeFixes, reason);
}

function healthFor(reason: Reason, message: string): Health {
  return { state: "Stuck", reason, message, fix: writeFixes[reason] };
}
