import type { JsonObject } from "../../../../formats/json.ts";
import { matchesSelector } from "../../../../formats/selector.ts";
import type { SourceObject } from "../../api/objects.ts";
import type { SourceConfig } from "../../spec/parse.ts";
import type { View, ViewChange, ViewEntry } from "../../views/store.ts";
import type { SourceInput } from "./source.ts";

export class ViewSource implements SourceInput {
  readonly config: SourceConfig;
  readonly notReady = undefined;
  readonly #onChange: () => void;
  readonly #nameOf: (key: string) => string;
  /** The keys that the engine has, each with the name under which it has it. */
  readonly #givenToEngine = new Map<string, string>();
  /** The reverse, where the two differ. */
  readonly #keys = new Map<string, string>();
  #changed = new Set<string>();
  #view: View | undefined;
  #unsubscribe: (() => void) | undefined;

  /** Messages quote a key by the name that `nameOf` gives it. */
  constructor(config: SourceConfig, nameOf: (key: string) => string, onChange: () => void) {
    this.#nameOf = nameOf;
    this.config = config;
    this.#onChange = onChange;
  }

  get hasChanges(): boolean {
    return this.#changed.size > 0;
  }

  /** A view goes with its Operator. When one of that name comes back, the engine is told only how it differs. */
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
      // With no namespace the slash goes, unless the name would then pass for a namespace and a name.
      const name = this.#givenToEngine.get(key) ?? this.#nameOf(key.lastIndexOf("/") === 0 ? key.slice(1) : key);
      if (object === undefined) this.#givenToEngine.delete(key);
      else this.#givenToEngine.set(key, name);
      if (object === undefined) this.#keys.delete(name);
      else if (name !== key) this.#keys.set(name, key);
      yield [name, object];
    }
  }

  *originObjects(name: string, visited: Set<object>): Iterable<SourceObject> {
    for (const writer of this.#view?.writers ?? []) yield* writer.originObjects(this.#keys.get(name) ?? name, visited);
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
