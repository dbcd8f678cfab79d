import type { JsonObject } from "../../../../formats/json.ts";
import { matchesSelector } from "../../../../formats/selector.ts";
import type { SourceObject } from "../../api/objects.ts";
import type { SourceConfig } from "../../spec/parse.ts";
import type { View, ViewChange, ViewEntry } from "../../views/store.ts";
import type { SourceInput } from "./source.ts";

/** A source of `type: Watcher` whose kind is a view. */
export class ViewSource implements SourceInput {
  readonly config: SourceConfig;
  readonly notReady = undefined;
  readonly #onChange: () => void;
  readonly #nameOf: (key: string) => string;
  /** From view key to the name under which the engine knows the object. */
  readonly #givenToEngine = new Map<string, string>();
  /** From that name back to the view key, where the two differ. */
  readonly #viewKeyByName = new Map<string, string>();
  #changed = new Set<string>();
  #view: View | undefined;
  #unsubscribe: (() => void) | undefined;

  /** `nameOf` gives the name that messages show for a key. It hides keys that may come from a Secret. */
  constructor(config: SourceConfig, nameOf: (key: string) => string, onChange: () => void) {
    this.#nameOf = nameOf;
    this.config = config;
    this.#onChange = onChange;
  }

  get hasChanges(): boolean {
    return this.#changed.size > 0;
  }

  /** Switches to another view, as when its Operator is recreated. The engine sees only the differences. */
  bind(view: View | undefined): void {
    if (view === this.#view) return;
    this.#unsubscribe?.();
    this.#view = view;
    this.#unsubscribe = view?.subscribe((change) => this.#viewChanged(change));
    this.#changed = new Set([...this.#givenToEngine.keys(), ...(view?.entries.keys() ?? [])]);
  }

  *take(): Iterable<readonly [string, JsonObject | undefined]> {
    const [keys, view] = [this.#changed, this.#view];
    this.#changed = new Set();
    for (const key of keys) {
      const entry = view?.entries.get(key);
      const object = this.#selects(entry) ? entry?.object : undefined;
      // Drop the leading slash of an object with no namespace, unless its name contains a slash too.
      const name = this.#givenToEngine.get(key) ?? this.#nameOf(key.lastIndexOf("/") === 0 ? key.slice(1) : key);
      if (object === undefined) this.#givenToEngine.delete(key);
      else this.#givenToEngine.set(key, name);
      if (object === undefined) this.#viewKeyByName.delete(name);
      else if (name !== key) this.#viewKeyByName.set(name, key);
      yield [name, object];
    }
  }

  *originObjects(name: string, visited: Set<object>): Iterable<SourceObject> {
    for (const writer of this.#view?.writers ?? [])
      yield* writer.originObjects(this.#viewKeyByName.get(name) ?? name, visited);
  }

  close(): void {
    this.bind(undefined);
  }

  #selects(entry: ViewEntry | undefined): boolean {
    const { namespace, labelSelector } = this.config;
    if (entry === undefined) return false;
    const { metadata } = entry.object;
    return (
      (namespace === undefined || metadata.namespace === namespace) &&
      (labelSelector === undefined || matchesSelector(labelSelector, metadata.labels ?? {}))
    );
  }

  #viewChanged({ key, before, after }: ViewChange): void {
    const [was, is] = [this.#selects(before), this.#selects(after)];
    if (!was && !is) return;
    if (was && is && before && after && this.config.predicate?.(before.object, after.object) === false) return;
    if (!is && !this.#givenToEngine.has(key)) this.#changed.delete(key);
    else this.#changed.add(key);
    this.#onChange();
  }
}
