import type { Budget } from "../../core/budget.ts";
import { GoMap, Integer, integerOf, Opaque, Slice, typeOf, type Value } from "../../core/values.ts";

/** Go's `reflect.DeepEqual`: types count, so the int 1 is not the int64 1, nor a nil list an empty one. */
export function deepEqual(left: Value, right: Value, budget: Budget, depth = 0): boolean {
  budget.scan(typeof left === "string" ? left.length : 0);
  if (left === right) return true;
  if (typeof left !== "object" || typeof right !== "object" || typeOf(left) !== typeOf(right)) return false;
  if (left instanceof Integer) return left.value === integerOf(right);
  budget.visit(depth);
  const same = (item: Value, other: Value | undefined): boolean =>
    other !== undefined && deepEqual(item, other, budget, depth + 1);
  if (left instanceof Slice && right instanceof Slice) {
    if (left.isNil !== right.isNil || left.items.length !== right.items.length) return false;
    return left.items.every((item, index) => same(item, right.items[index]));
  }
  if (left instanceof GoMap && right instanceof GoMap) {
    if (left.isNil !== right.isNil || left.entries.size !== right.entries.size) return false;
    for (const [key, item] of left.entries) {
      budget.scan(key.length);
      if (!same(item, right.entries.get(key))) return false;
    }
    return true;
  }
  return left instanceof Opaque && right instanceof Opaque && same(left.marshal(), right.marshal());
}

/** A set under `deepEqual`, in which scalars are found without a search. */
export class ValueSet {
  readonly #budget: Budget;
  readonly #primitives = new Set<Value>();
  readonly #integers = new Set<string>();
  readonly #others: Value[] = [];

  constructor(budget: Budget) {
    this.#budget = budget;
  }

  has(value: Value): boolean {
    this.#budget.scan(typeof value === "string" ? value.length : 0);
    if (value instanceof Integer) return this.#integers.has(`${value.type} ${value.value}`);
    if (typeof value !== "object") return !Number.isNaN(value) && this.#primitives.has(value);
    return this.#others.some((other) => deepEqual(value, other, this.#budget));
  }

  /** False if the value was there already. */
  add(value: Value): boolean {
    if (this.has(value)) return false;
    if (value instanceof Integer) this.#integers.add(`${value.type} ${value.value}`);
    else if (typeof value !== "object") this.#primitives.add(value);
    else this.#others.push(value);
    return true;
  }
}
