import type { JsonObject } from "../../../../formats/json.ts";
import { matchesSelector } from "../../../../formats/selector.ts";
import type { SourceWiring } from "../../spec/parse.ts";
import type { View, ViewChange, ViewEntry } from "../../views/store.ts";
import type { Feed, SourceObject } from "./source.ts";

export class ViewFeed implements Feed {
  readonly wiring: SourceWiring;
  readonly trouble = undefined;
  readonly #onNews: () => void;
  readonly #nameOf: (key: string) => string;
  /** The keys that the engine has, each with the name under which it has it. */
  readonly #given = new Map<string, string>();
  /** The reverse, where the two differ. */
  readonly #keys = new Map<string, string>();
  #changed = new Set<string>();
  #view: View | undefined;
  #unsubscribe: (() => void) | undefined;

  /** Messages quote a key by the name that `nameOf` gives it. */
  constructor(wiring: SourceWiring, nameOf: (key: string) => string, onNews: () => void) {
    this.#nameOf = nameOf;
    this.wiring = wiring;
    this.#onNews = onNews;
  }

  get hasNews(): boolean {
    return this.#changed.size > 0;
  }

  /** A view goes with its Operator. When one of that name comes back, the engine is told only how it differs. */
  bind(view: View | undefined): void {
    if (view === this.#view) return;
    this.#unsubscribe?.();
    this.#view = view;
    this.#unsubscribe = view?.subscribe((change) => this.#heard(change));
    this.#changed = new Set([...this.#given.keys(), ...(view?.entries.keys() ?? [])]);
  }

  *take(): Iterable<readonly [string, JsonObject | undefined]> {
    const [keys, view] = [this.#changed, this.#view];
    this.#changed = new Set();
    for (const key of keys) {
      const entry = view?.entries.get(key);
      const object = this.#selects(entry) ? entry?.object : undefined;
      // With no namespace the slash goes, unless the name would then pass for a namespace and a name.
      const name = this.#given.get(key) ?? this.#nameOf(key.lastIndexOf("/") === 0 ? key.slice(1) : key);
      if (object === undefined) this.#given.delete(key);
      else this.#given.set(key, name);
      if (object === undefined) this.#keys.delete(name);
      else if (name !== key) this.#keys.set(name, key);
      yield [name, object];
    }
  }

  *objectsBehind(name: string, visited: Set<object>): Iterable<SourceObject> {
    for (const writer of this.#view?.writers ?? []) yield* writer.objectsBehind(this.#keys.get(name) ?? name, visited);
  }

  close(): void {
    this.bind(undefined);
  }

  #selects(entry: ViewEntry | undefined): boolean {
    const { namespace, labelSelector } = this.wiring;
    if (entry === undefined) return false;
    const { metadata } = entry.object;
    return (
      (namespace === undefined || metadata.namespace === namespace) &&
      (labelSelector === undefined || matchesSelector(labelSelector, metadata.labels ?? {}))
    );
  }

  #heard({ key, before, after }: ViewChange): void {
    const [was, is] = [this.#selects(before), this.#selects(after)];
    if (!was && !is) return;
    if (was && is && before && after && this.wiring.predicate?.(before.object, after.object) === false) return;
    if (!is && !this.#given.has(key)) this.#changed.delete(key);
    else this.#changed.add(key);
    this.#onNews();
  }
}
