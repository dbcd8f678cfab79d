/** Reads, writes and prints paths into JSON, such as `["spec", "containers", { keys: { name: "web" } }, "args", 0]`. */
import { isJsonObject, type Json, type JsonObject, sameJson } from "./json.ts";

/** The list item that has these merge keys, or the item of a merged list of scalars. */
export type ItemStep = { readonly keys: JsonObject } | { readonly value: Json };
/** The order of these items among themselves. Its value is the list of their names, as `describePath` gives them. */
export type OrderStep = { readonly order: readonly ItemStep[] };
/** A string is a field of a map, and a number a position in a list. */
export type Step = string | number | ItemStep | OrderStep;
export type Path = readonly Step[];

/** Undefined if any step is missing. Inherited properties are never read, so `__proto__` is a key like any other. */
export function valueAt(root: Json | undefined, path: Path): Json | undefined {
  return path.reduce(childAt, root);
}

export function childAt(parent: Json | undefined, step: Step): Json | undefined {
  if (isOrder(step)) return Array.isArray(parent) ? positionsOf(parent, step).map(({ name }) => name) : undefined;
  if (typeof step !== "string") return Array.isArray(parent) ? parent[indexOf(parent, step)] : undefined;
  return isJsonObject(parent) && Object.hasOwn(parent, step) ? parent[step] : undefined;
}

export function isOrder(step: Step): step is OrderStep {
  return typeof step === "object" && "order" in step;
}

function positionsOf(list: readonly Json[], { order }: OrderStep): { name: string; index: number }[] {
  return order
    .map((step) => ({ name: describePath([step]), index: indexOf(list, step) }))
    .filter(({ index }) => index >= 0)
    .sort((left, right) => left.index - right.index);
}

/** The step's items change places among themselves, and no other item moves. */
function reordered(list: readonly Json[], step: OrderStep, names: readonly Json[]): Json[] {
  const places = positionsOf(list, step);
  const sorted = places.toSorted((left, right) => names.indexOf(left.name) - names.indexOf(right.name));
  const moved = new Map(places.map(({ index }, at) => [index, list[sorted[at]?.index ?? index]]));
  return list.map((item, index) => moved.get(index) ?? item);
}

/** -1 if no item has the step's keys or value. */
export function indexOf(list: readonly Json[], step: number | ItemStep): number {
  return typeof step === "number" ? step : list.findIndex((item) => isItem(item, step));
}

function isItem(item: Json, step: ItemStep): boolean {
  if ("value" in step) return sameJson(item, step.value);
  // A port that names no protocol has the default one.
  const has = (key: string, value: Json | undefined): boolean =>
    isJsonObject(item) && (sameJson(item[key], value) || (key === "protocol" && value === "TCP" && !item.protocol));
  return Object.entries(step.keys).every(([key, value]) => has(key, value));
}

/**
 * `root` with `value` at `path`, or with nothing there. Missing maps and lists on the way are made; a new list item goes
 * to `index`, or to the end. `root` comes back as it is if the way leads through a list item that is gone, or a scalar.
 */
export function withValueAt(
  root: Json | undefined,
  path: Path,
  value: Json | undefined,
  index?: number,
): Json | undefined {
  const [step, ...rest] = path;
  if (step === undefined) return value;
  if (isOrder(step)) return Array.isArray(root) && Array.isArray(value) ? reordered(root, step, value) : root;
  const child = childAt(root, step);
  if (child === undefined && (value === undefined || (typeof step !== "string" && rest.length > 0))) return root;
  const next = withValueAt(child, rest, value, index);
  if (next === child) return root;

  if (typeof step === "string") {
    if (root !== undefined && !isJsonObject(root)) return root;
    const others = Object.entries(root ?? {}).filter(([key]) => key !== step);
    return Object.fromEntries(next === undefined ? others : [...others, [step, next]]);
  }
  if (root !== undefined && !Array.isArray(root)) return root;
  const items: readonly Json[] = root ?? [];
  const at = indexOf(items, step);
  const replacement = next === undefined ? [] : [next];
  return at < 0 ? items.toSpliced(index ?? items.length, 0, ...replacement) : items.toSpliced(at, 1, ...replacement);
}

/** As in `spec.containers[name=web].image`. A key can come from data; one that `mayShow` refuses is written `*`. */
export function describePath(path: Path, mayShow: (key: string) => boolean = () => true): string {
  const shown = (key: Json | undefined): string => (mayShow(String(key)) ? String(key) : "*");
  const steps = path.map((step) => {
    if (typeof step === "string")
      return /^[\w*-]+$/.test(shown(step)) ? `.${shown(step)}` : `[${JSON.stringify(step)}]`;
    if (typeof step === "number") return `[${step}]`;
    if ("order" in step) return " (order)";
    if ("value" in step) return `[${shown(step.value)}]`;
    const keys = Object.entries(step.keys).filter(([, value]) => value !== null);
    return `[${keys.map(([key, value]) => `${key}=${shown(value)}`).join(",")}]`;
  });
  return steps.join("").replace(/^\./, "");
}
