import { setMaxListeners } from "node:events";
import { hashJson } from "../../../formats/hash.ts";
import { isLater } from "../../../kube/client/resource-versions.ts";
import { keyOf } from "../../../kube/objects/object.ts";
import { userOf } from "../../../kube/rbac/access-review.ts";
import type { ReconcileContext } from "../../../runtime/controller/controller.ts";
import type { ModuleSetup } from "../../../runtime/manager/module.ts";
import type { ReconcileResult } from "../../../runtime/queue/result.ts";
import type { Priority } from "../../../runtime/queue/work-queue.ts";
import { StatusWriter } from "../../../runtime/status/status-writer.ts";
import type { Schemas } from "../../../runtime/targets/schemas.ts";
import { expiresAtMs } from "../../../runtime/targets/write-backoff.ts";
import { SecretRecords } from "../act/revert/record-store.ts";
import { Account } from "../act/target-writer.ts";
import { type Entries, entriesOf } from "../api/entry.ts";
import { Failure } from "../api/failure.ts";
import { accountOf, type Patch } from "../api/kind.ts";
import { covers, type TargetRef, targetId } from "../api/target.ts";
import { Wakeups, watchesAs } from "../observe/dependency-watches.ts";
import { isNamespaceEnding } from "../observe/namespaces.ts";
import type { SharedLists } from "../observe/shared-lists.ts";
import { Selection } from "../observe/target-watch.ts";
import { differ, tally } from "../status/aggregate.ts";
import type { Standing } from "../status/status.ts";
import { failedOutcome, type TargetState, type Timing, visitTarget } from "./reconcile-target.ts";

export interface EnforcementSurroundings {
  readonly setup: ModuleSetup;
  readonly schemas: Schemas;
  readonly lists: SharedLists;
  readonly timing: Timing;
  readonly enqueue: (target: string, priority: Priority) => void;
  readonly rivalPatches: (target: string) => readonly string[];
}

/** One spec of the Patch, for as long as it is being enforced. */
interface Term extends Entries {
  readonly specId: string;
  readonly reverts: boolean;
  readonly selections: Selection[];
  readonly ended: AbortController;
}

const statusIntervalMs = 1000;

/** All that goes on for one Patch: its watches, and the state of each of its targets. */
export class Enforcement {
  readonly uid: string;
  readonly name: string;
  readonly targets = new Map<string, TargetState>();
  readonly statusWriter = new StatusWriter(statusIntervalMs);
  readonly #surroundings: EnforcementSurroundings;
  readonly #user: string;
  readonly #records: SecretRecords;
  readonly #watches: ReturnType<typeof watchesAs>;
  readonly #visits = new Set<Promise<unknown>>();
  #context: Pick<ReconcileContext, "wake" | "recordEvent">;
  #term: Term | undefined;
  /** The spec under which the records were last listed. */
  #recordsListedFor: string | undefined;

  constructor(patch: Patch, context: ReconcileContext, surroundings: EnforcementSurroundings) {
    const { client, informers, namespace } = surroundings.setup;
    this.uid = patch.metadata.uid;
    this.name = keyOf(patch.metadata);
    this.#context = context;
    this.#surroundings = surroundings;
    this.#user = userOf(accountOf(patch));
    this.#records = new SecretRecords(client, namespace, patch);
    this.#watches = watchesAs(this.#user, informers);
  }

  /** Some target is still to be restored, or may be about to be changed. */
  get owesRevert(): boolean {
    return this.#visits.size > 0 || [...this.targets.values()].some(({ recorded }) => recorded !== undefined);
  }

  /**
   * Learns which targets have been changed before. Must come before `enforce` under `Revert`. It looks again for each
   * spec, a deletion included, since a restore of etcd brings back records that were removed.
   */
  async findRecords(patch: Patch): Promise<void> {
    const specId = specIdOf(patch);
    if (this.#recordsListedFor === specId) return;
    for (const head of await this.#records.heads()) {
      const state = this.#stateOf(head.target);
      const { recorded } = state;
      if (recorded !== undefined && (recorded.uid !== head.uid || recorded.basis === head.basis)) continue;
      // If the list and the memory disagree, the next pass opens the record.
      state.recorded = recorded === undefined ? head : { ...head, basis: "" };
      this.revisit(state, "routine");
    }
    this.#recordsListedFor = specId;
  }

  async discardRecords(): Promise<void> {
    this.halt();
    await Promise.allSettled(this.#visits);
    for (const state of this.targets.values()) state.recorded = undefined;
    this.#recordsListedFor = undefined;
    await this.#records.removeAll();
  }

  /** Follows this spec from now on. A Patch that is being deleted asks for nothing, so all of it is reverted. */
  enforce(patch: Patch, context: ReconcileContext): void {
    this.#context = context;
    const { deletionTimestamp } = patch.metadata;
    const specId = specIdOf(patch);
    if (this.#term?.specId === specId) return;
    const entries = entriesOf(deletionTimestamp === undefined ? patch : { ...patch, spec: {} });
    const reverts = patch.spec?.deletionPolicy === "Revert";
    const term: Term = { ...entries, specId, reverts, selections: [], ended: new AbortController() };
    setMaxListeners(0, term.ended.signal);
    const earlier = this.#term;
    this.#term = term;
    const { client, informers } = this.#surroundings.setup;
    for (const entry of term.usable) {
      const onHeard = (ref: TargetRef, version: string | undefined, initial: boolean): void =>
        this.#heard(ref, version, initial);
      const onState = (selection: Selection): void => this.#selected(selection);
      term.selections.push(new Selection(entry, this.#user, client, informers, { onHeard, onState }));
    }
    // Only now, so that the watches which both specs need stay open.
    end(earlier);
    const memoryKeys = new Set(term.usable.map(({ hash, name }) => `${hash} ${name}`));
    for (const state of this.targets.values()) {
      state.outcome = undefined;
      state.changed = undefined;
      for (const key of state.memories.keys()) if (!memoryKeys.has(key)) state.memories.delete(key);
      this.revisit(state, "routine");
    }
  }

  /** Stops every read, write and watch. */
  halt(): void {
    end(this.#term);
    this.#term = undefined;
    this.statusWriter.cancelWake();
    for (const [id, state] of this.targets) {
      this.#unfollow(state);
      if (state.recorded === undefined && this.#visits.size === 0) this.targets.delete(id);
    }
  }

  /** `isWhole` once every target has had a pass under the current spec. */
  standing(): Standing & { readonly isWhole: boolean } {
    return tally(this.#term?.selections ?? [], this.#term?.invalid ?? new Map(), [...this.targets.values()]);
  }

  revisit(state: TargetState, priority: Priority): void {
    state.stale = true;
    state.wokenMs = performance.now();
    if (this.#term !== undefined) this.#surroundings.enqueue(targetId(state.ref), priority);
  }

  async work(id: string, signal: AbortSignal): Promise<ReconcileResult> {
    const [term, state] = [this.#term, this.targets.get(id)];
    if (term === undefined || state === undefined) return { do: "rest" };
    if (!state.stale && state.heardVersion === state.seenVersion) return { do: "rest" };
    const visit = this.#visit(id, state, term, signal);
    this.#visits.add(visit);
    try {
      return await visit;
    } catch (error) {
      state.stale = true;
      if (term.ended.signal.aborted) return { do: "rest" };
      const failure = new Failure("ApiUnavailable", "the pass timed out or failed; the operator's log says where");
      state.outcome = failedOutcome(failure, state, term.selections);
      this.#report();
      throw error;
    } finally {
      this.#visits.delete(visit);
      if (this.#term === undefined) this.#unfollow(state);
      if (term !== this.#term || term.usable.length === 0) this.#report();
    }
  }

  async #visit(id: string, state: TargetState, term: Term, signal: AbortSignal): Promise<ReconcileResult> {
    const { setup, schemas, lists, timing, rivalPatches } = this.#surroundings;
    const heardBefore = state.heardVersion;
    state.stale = false;
    const { outcome, next } = await visitTarget(state, {
      timing,
      lists,
      selections: term.selections,
      invalid: [...term.invalid.keys()],
      signal: term.ended.signal,
      account: new Account(setup.client, schemas, this.#user, signal),
      records: term.reverts ? this.#records : undefined,
      wakeups: this.#wakeupsFor(state),
      log: setup.log.child({ object: this.name }),
      rivalPatches: () => rivalPatches(id),
      recordEvent: (notice) => this.#context.recordEvent(notice),
      isNamespaceEnding: (namespace) => isNamespaceEnding(setup.client.with({ signal }), namespace),
    });
    term.ended.signal.throwIfAborted();
    if (next.do !== "rest") state.stale = true;
    if (outcome === undefined) return next;
    if (differ(state.outcome, outcome)) this.#report();
    state.outcome = outcome;

    const isNamed = term.selections.some(({ named, entry }) => named !== undefined && covers(entry.targets, state.ref));
    const hasNews = state.heardVersion !== heardBefore || (state.stale && next.do === "rest");
    if (outcome.results.size > 0 || state.recorded !== undefined || isNamed || hasNews) return next;
    this.#unfollow(state);
    // A patch may deselect its own target, and someone may select it again each time. That is a fight too.
    const untilMs = [...state.memories.values()].map(({ fight }) => expiresAtMs(fight, timing.fightRules));
    const afterMs = Math.max(...untilMs) - performance.now();
    state.stale = true;
    if (afterMs > 0) return { do: "runAgain", afterMs: afterMs + 1 };
    this.targets.delete(id);
    return { do: "rest" };
  }

  #heard(ref: TargetRef, version: string | undefined, initial: boolean): void {
    const state = this.#stateOf(ref);
    if (this.#term?.reverts && isLater(state.heardVersion, version)) {
      // The target has gone back with etcd, and its record with it.
      this.#recordsListedFor = undefined;
      this.#context.wake();
    }
    state.heardVersion = version;
    state.wokenMs = performance.now();
    if (version === undefined) state.stale = true;
    if (state.stale || version !== state.seenVersion)
      this.#surroundings.enqueue(targetId(ref), initial ? "routine" : "change");
  }

  #selected(selection: Selection): void {
    const { named, entry } = selection;
    // Targets are dropped while a selection fails, and its watch tells only of differences when it recovers.
    for (const ref of selection.failure === undefined ? selection.nominees() : []) {
      if (!this.targets.has(targetId(ref))) this.revisit(this.#stateOf(ref), "routine");
    }
    for (const state of this.targets.values()) {
      const isAffected = state.outcome !== undefined || named !== undefined;
      if (isAffected && covers(entry.targets, state.ref)) this.revisit(state, "routine");
    }
    this.#report();
  }

  #stateOf(ref: TargetRef): TargetState {
    const id = targetId(ref);
    const state = this.targets.get(id) ?? { ref, stale: true, wokenMs: 0, conflictingVisits: 0, memories: new Map() };
    this.targets.set(id, state);
    return state;
  }

  /** Apart from `#visit`, so that the callback, which outlives the pass, keeps none of the pass in memory. */
  #wakeupsFor(state: TargetState): Wakeups {
    return new Wakeups(this.#watches, (changed) => {
      state.changed ??= changed;
      this.revisit(state, "change");
    });
  }

  #unfollow(state: TargetState): void {
    state.wakeups?.close();
    state.wakeups = undefined;
  }

  /** Changes are gathered, since a report reads every target. */
  #report(): void {
    this.statusWriter.wakeSoon(Math.min(statusIntervalMs, 10 + this.targets.size), () => this.#context.wake());
  }
}

/** The generation alone does not do: after a restore of etcd, it is given out again for another spec. */
function specIdOf({ metadata, spec }: Patch): string {
  return hashJson([metadata.generation, metadata.deletionTimestamp, spec], 16);
}

function end(term: Term | undefined): void {
  term?.ended.abort();
  for (const selection of term?.selections ?? []) selection.release();
}
