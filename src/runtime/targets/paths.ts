/** Places in an object that keep their meaning when list items move. */
import { isJsonObject, type Json, type JsonObject, sameJson } from "../../formats/json.ts";

/** A field of a map; a position in a list; the item that has these merge keys; or the item of a merged list of scalars. */
export type Step = string | number | { readonly keys: JsonObject } | { readonly value: Json };
export type Path = readonly Step[];

export function valueAt(root: Json | undefined, path: Path): Json | undefined {
  return path.reduce(childAt, root);
}

export function childAt(parent: Json | undefined, step: Step): Json | undefined {
  if (typeof step !== "string") return Array.isArray(parent) ? parent[indexOf(parent, step)] : undefined;
  return isJsonObject(parent) && Object.hasOwn(parent, step) ? parent[step] : undefined;
}

/** -1 if no item has the step's keys or value. */
export function indexOf(list: readonly Json[], step: Exclude<Step, string>): number {
  return typeof step === "number" ? step : list.findIndex((item) => isItem(item, step));
}

function isItem(item: Json, step: Exclude<Step, string | number>): boolean {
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
    if ("value" in step) return `[${shown(step.value)}]`;
    const keys = Object.entries(step.keys).filter(([, value]) => value !== null);
    return `[${keys.map(([key, value]) => `${key}=${shown(value)}`).join(",")}]`;
  });
  return steps.join("").replace(/^\./, "");
}
