import { messageOf } from "../../../formats/text.ts";
import { Semaphore } from "../../../kube/async/semaphore.ts";
import { hasCode } from "../../../kube/errors.ts";
import { keyOf, type ObjectRef } from "../../../kube/objects/object.ts";
import type { ReconcileContext } from "../../../runtime/controller/controller.ts";
import { originOf } from "../../../runtime/log.ts";
import type { ModuleSetup, Service } from "../../../runtime/manager/module.ts";
import { done, failed, type ReconcileResult, retry } from "../../../runtime/queue/result.ts";
import type { Workers } from "../../../runtime/queue/workers.ts";
import { targetKey, targetQueue } from "../../../runtime/target-writes/queue.ts";
import type { Schemas } from "../../../runtime/target-writes/schemas.ts";
import { isRepeatingWrites } from "../act/apply-entries.ts";
import { sweepRecords } from "../act/revert/sweep.ts";
import type { Patch } from "../api/kind.ts";
import { SharedLists } from "../observe/shared-lists.ts";
import { PatchRunner } from "./patch-runner.ts";
import type { Timing } from "./reconcile-target.ts";

/** The runners of all Patches, and the workers that they share. A queue key is a Patch's UID and one of its targets. */
export class RunnerPool implements Service {
  readonly #setup: ModuleSetup;
  readonly #schemas: Schemas;
  readonly #timing: Timing;
  readonly #workers: Workers;
  readonly #lists = new SharedLists();
  readonly #byName = new Map<string, PatchRunner>();
  readonly #byUid = new Map<string, PatchRunner>();
  #resync: NodeJS.Timeout | undefined;
  #abort: AbortSignal | undefined;
  #sweeping: Promise<void> | undefined;

  constructor(setup: ModuleSetup, schemas: Schemas, timing: Timing) {
    // Patches get their own queue for large lists, so that an admission review's lookups do not wait behind them.
    this.#setup = { ...setup, client: setup.client.with({ largeLists: new Semaphore(1) }) };
    this.#schemas = schemas;
    this.#timing = timing;
    this.#workers = targetQueue({
      name: "patch-target",
      metrics: setup.metrics,
      backoff: { minMs: 1000, maxMs: 300_000 },
      work: async (uid, target, signal) => this.#byUid.get(uid)?.work(target, signal) ?? done(),
      onError: (...args) => this.#onError(...args),
    });
  }

  start(abort: AbortSignal): void {
    this.#abort = abort;
    abort.addEventListener("abort", () => {
      for (const runner of this.#byUid.values()) runner.stop();
    });
    this.#resync = setInterval(() => {
      for (const runner of this.#byUid.values())
        for (const state of runner.targets.values()) runner.requeue(state, "routine");
      this.#sweep();
    }, this.#timing.resyncMs);
    this.#sweep();
    this.#workers.start(abort);
  }

  async drain(): Promise<void> {
    clearInterval(this.#resync);
    await Promise.all([this.#workers.drain(), this.#sweeping]);
  }

  runnerFor(patch: Patch, context: ReconcileContext): PatchRunner {
    const { uid } = patch.metadata;
    const known = this.#byUid.get(uid);
    if (known !== undefined) return known;
    this.remove(patch.metadata);
    const runner = new PatchRunner(patch, context, {
      setup: this.#setup,
      schemas: this.#schemas,
      lists: this.#lists,
      timing: this.#timing,
      enqueue: (target, priority) => this.#workers.add(targetKey(uid, target), priority),
      competingPatches: (target) =>
        this.#competingFor(target)
          .flatMap((other) => (other.uid === uid ? [] : [other.name]))
          .sort(),
    });
    this.#byName.set(runner.name, runner);
    this.#byUid.set(uid, runner);
    return runner;
  }

  /** Stops a Patch for good, and ends the write back-off of the Patches that competed with it for a target. */
  remove(ref: ObjectRef): void {
    const runner = this.#byName.get(keyOf(ref));
    if (runner === undefined) return;
    const contested = [...runner.targets.keys()].filter((target) => isCompetingFor(runner, target));
    this.#byName.delete(runner.name);
    this.#byUid.delete(runner.uid);
    runner.stop();
    if (runner.hasPendingRevert) this.#sweep();
    for (const target of contested) {
      for (const other of this.#competingFor(target)) {
        const state = other.targets.get(target);
        state?.histories.clear();
        if (state !== undefined) other.requeue(state, "change");
      }
    }
  }

  #competingFor(target: string): PatchRunner[] {
    return [...this.#byUid.values()].filter((runner) => isCompetingFor(runner, target));
  }

  #sweep(): void {
    const { client, namespace, scope, log } = this.#setup;
    this.#sweeping ??= sweepRecords(client.with({ signal: this.#abort }), namespace, scope)
      .catch((error: unknown) => {
        // An install that never reverts needs no access to Secrets.
        log[hasCode(error, 403) ? "debug" : "warn"]({ error: messageOf(error) }, "could not sweep revert records");
      })
      .finally(() => {
        this.#sweeping = undefined;
      });
  }

  #onError(uid: string, target: string, error: unknown): ReconcileResult {
    if (this.#abort?.aborted) return retry();
    const names = { object: this.#byUid.get(uid)?.name, target };
    this.#setup.log.error({ ...names, ...originOf(error) }, "pass failed");
    return failed();
  }
}

function isCompetingFor({ targets }: PatchRunner, target: string): boolean {
  const histories = [...(targets.get(target)?.histories.values() ?? [])];
  return histories.some((history) => isRepeatingWrites(history) || (history.backoff?.holdMs ?? 0) > 0);
}
