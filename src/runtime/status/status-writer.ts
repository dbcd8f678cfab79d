import { sameJson } from "../../formats/json.ts";
import type { Client } from "../../kube/client/client.ts";
import { ignoring } from "../../kube/errors.ts";
import type { KubeObject } from "../../kube/objects/object.ts";
import { statusOf } from "./conditions.ts";
import { assertReadyStored, writeStatus } from "./status.ts";

/** Writes one object's status at most once in an interval, for a status that follows work done outside its reconcile. */
export class StatusWriter {
  readonly #intervalMs: number;
  #writtenMs = Number.NEGATIVE_INFINITY;
  #timer: NodeJS.Timeout | undefined;

  constructor(intervalMs: number) {
    this.#intervalMs = intervalMs;
  }

  get hasWritten(): boolean {
    return Number.isFinite(this.#writtenMs);
  }

  /** Resolves to how long to wait, if the status has changed but it is too soon to write it. */
  async write(client: Client, object: KubeObject, status: object, onWritten: () => void): Promise<number | undefined> {
    if (sameJson(status, statusOf(object))) return undefined;
    const waitMs = this.#waitMs;
    if (waitMs > 0) return waitMs;
    assertReadyStored(status, await writeStatus(client, object, status).catch(ignoring(404)));
    this.#writtenMs = performance.now();
    onWritten();
    return undefined;
  }

  /** Calls `wake` once for all the changes of the next `gatherMs`, and not before the status may be written again. */
  wakeSoon(gatherMs: number, wake: () => void): void {
    const due = (): void => {
      this.#timer = undefined;
      wake();
    };
    this.#timer ??= setTimeout(due, Math.max(gatherMs, this.#waitMs)).unref();
  }

  cancelWake(): void {
    clearTimeout(this.#timer);
    this.#timer = undefined;
  }

  get #waitMs(): number {
    return this.#writtenMs + this.#intervalMs - performance.now();
  }
}
