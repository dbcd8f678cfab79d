import { stringifyJson } from "../../../../formats/json.ts";
import type { View, ViewChange, Views } from "../store.ts";

export interface HistoryLimits {
  readonly historyChanges: number;
  /** Counts the JSON of replaced and deleted objects, which only the history keeps alive. */
  readonly historyBytes: number;
}

/** The latest changes of one view, oldest first. Every watch reads from it at its own pace, and buffers nothing. */
export class Journal {
  readonly #changes: ViewChange[] = [];
  readonly #waiting = new Set<() => void>();
  #since: number;

  constructor(since: number) {
    this.#since = since;
  }

  /** The first change after `version`, or `lost` if the journal no longer reaches back that far. */
  after(version: number): ViewChange | "none" | "lost" {
    if (version < this.#since) return "lost";
    let [low, high] = [0, this.#changes.length];
    while (low < high) {
      const middle = (low + high) >>> 1;
      if ((this.#changes[middle]?.version ?? 0) <= version) low = middle + 1;
      else high = middle;
    }
    return this.#changes[low] ?? "none";
  }

  /** Resolves when `after` may have a new answer, or when `signal` aborts. */
  changed(signal: AbortSignal): Promise<void> {
    return new Promise((resolve) => {
      const wake = (): void => {
        this.#waiting.delete(wake);
        signal.removeEventListener("abort", wake);
        resolve();
      };
      this.#waiting.add(wake);
      signal.addEventListener("abort", wake);
      if (signal.aborted) wake();
    });
  }

  add(change: ViewChange): void {
    // Insert by version: if a subscriber writes to the view, later subscribers get the two changes out of order.
    const index = this.#changes.findLastIndex(({ version }) => version < change.version) + 1;
    this.#changes.splice(index, 0, change);
    for (const wake of this.#waiting) wake();
  }

  forgetOldest(): void {
    this.#since = Math.max(this.#since, this.#changes.shift()?.version ?? 0);
  }

  end(): void {
    this.#since = Number.POSITIVE_INFINITY;
    this.#changes.length = 0;
    for (const wake of this.#waiting) wake();
  }
}

/** Keeps a journal for each view that has been requested. All journals share one size limit. */
export class History {
  readonly #views: Views;
  readonly #limits: HistoryLimits;
  readonly #followed = new Map<View, { readonly journal: Journal; readonly unsubscribe: () => void }>();
  readonly #kept: { readonly journal: Journal; readonly bytes: number }[] = [];
  readonly #unsubscribe: () => void;
  #bytes = 0;

  constructor(views: Views, limits: HistoryLimits) {
    this.#views = views;
    this.#limits = limits;
    this.#unsubscribe = views.onRemoved((view) => {
      // No version seen in this view may resume a watch on a later view of the same name.
      views.advance();
      this.#drop(view);
    });
  }

  /** Call before sending a client any version of `view`, so that it can watch from that version. */
  follow(view: View): Journal {
    const known = this.#followed.get(view);
    if (known !== undefined) return known.journal;
    const journal = new Journal(this.#views.version);
    this.#followed.set(view, { journal, unsubscribe: view.subscribe((change) => this.#record(journal, change)) });
    return journal;
  }

  close(): void {
    this.#unsubscribe();
    for (const view of this.#followed.keys()) this.#drop(view);
  }

  #record(journal: Journal, change: ViewChange): void {
    const bytes = change.before === undefined ? 0 : stringifyJson(change.before.object).length;
    journal.add(change);
    this.#kept.push({ journal, bytes });
    this.#bytes += bytes;
    while (this.#kept.length > this.#limits.historyChanges || this.#bytes > this.#limits.historyBytes) {
      const oldest = this.#kept.shift();
      oldest?.journal.forgetOldest();
      this.#bytes -= oldest?.bytes ?? 0;
    }
  }

  #drop(view: View): void {
    const followed = this.#followed.get(view);
    followed?.unsubscribe();
    followed?.journal.end();
    this.#followed.delete(view);
  }
}
