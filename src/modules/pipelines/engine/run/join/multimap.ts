/** Sets of objects by key. Most keys of a join have one value, which is then kept without a `Set` around it. */
export class Multimap<Key, Value extends object> {
  readonly #values = new Map<Key, Value | Set<Value>>();

  get(key: Key): Iterable<Value> {
    const found = this.#values.get(key);
    return found === undefined ? [] : found instanceof Set ? found : [found];
  }

  has(key: Key): boolean {
    return this.#values.has(key);
  }

  add(key: Key, value: Value): void {
    const found = this.#values.get(key);
    if (found instanceof Set) found.add(value);
    else this.#values.set(key, found === undefined ? value : new Set([found, value]));
  }

  delete(key: Key, value: Value): void {
    const found = this.#values.get(key);
    if (found === value || (found instanceof Set && found.delete(value) && found.size === 0)) this.#values.delete(key);
  }
}
