/** Lists the fields that differ between two objects, matching list items by their merge keys. */
import { childAt, type ItemStep, type Path } from "../field-path.ts";
import { canonicalJson, isJsonObject, type Json, ownValue, sameJson } from "../json.ts";
import type { MergeSchema } from "./schema.ts";

/** One field that differs. A side that is `undefined` does not have it. */
export interface Change {
  readonly path: Path;
  readonly before: Json | undefined;
  readonly after: Json | undefined;
  /** How many steps of the path existed before, if its parents did not all exist. */
  readonly existed?: number;
  /** Where a list item that is now gone stood. */
  readonly index?: number;
}

/**
 * Maps are compared leaf by leaf, and lists item by item if they merge. An item that comes or goes is one change, and so
 * is a new order of those that stay, other than those for which `isOwnItem` holds.
 */
export function changesBetween(
  before: Json,
  after: Json,
  schema: MergeSchema | undefined,
  isOwnItem: (path: Path) => boolean = () => false,
): Change[] {
  return compare(before, after, schema, [], undefined, isOwnItem);
}

function compare(
  before: Json | undefined,
  after: Json | undefined,
  schema: MergeSchema | undefined,
  path: Path,
  existed: number | undefined,
  isOwnItem: (path: Path) => boolean,
): Change[] {
  if (before === after) return [];
  const whole = (): Change[] => (sameValue(before, after) ? [] : [{ path, before, after, existed }]);
  const [left, right] = [before ?? emptyLike(after), after ?? emptyLike(before)];
  // An empty map or list that comes or goes has no parts that could stand for it.
  if (before === null || after === null || (sameJson(left, right) && !sameValue(before, after))) return whole();
  const inside = existed ?? (before === undefined ? path.length - 1 : undefined);

  if (isJsonObject(left) && isJsonObject(right)) {
    return [...new Set([...Object.keys(left), ...Object.keys(right)])].flatMap((key) =>
      compare(ownValue(left, key), ownValue(right, key), schema?.field(key), [...path, key], inside, isOwnItem),
    );
  }
  const [from, to] = [left, right].map((list) => (Array.isArray(list) ? itemsOf(list, schema) : undefined));
  if (from === undefined || to === undefined) return whole();
  const shared = (one: Items, other: Items): string[] =>
    [...one].flatMap(([key, { step }]) => (other.has(key) && !isOwnItem([...path, step]) ? [key] : []));
  const staying = shared(from, to);
  const order = sameJson(staying, shared(to, from))
    ? undefined
    : { order: staying.sort().flatMap((key) => from.get(key)?.step ?? []) };

  // Last first, so that undoing them in reverse puts each back where it stood.
  const gone = [...from].filter(([key]) => !to.has(key)).reverse();
  return [
    ...gone.map(([, { step, item, index }]) => ({ path: [...path, step], before: item, after: undefined, index })),
    ...(order ? [{ path: [...path, order], before: childAt(left, order), after: childAt(right, order) }] : []),
    ...[...to].flatMap(([key, { step, item }]) => {
      const earlier = from.get(key)?.item;
      if (earlier !== undefined) return compare(earlier, item, schema, [...path, step], inside, isOwnItem);
      return [{ path: [...path, step], before: undefined, after: item, existed: inside }];
    }),
  ];
}

/** Unlike `sameJson`, this distinguishes null from absent. */
export function sameValue(left: Json | undefined, right: Json | undefined): boolean {
  return (left === undefined) === (right === undefined) && sameJson(left, right);
}

function emptyLike(value: Json | undefined): Json | undefined {
  return Array.isArray(value) ? [] : isJsonObject(value) ? {} : undefined;
}

type Items = Map<string, { readonly step: ItemStep; readonly item: Json; readonly index: number }>;

/** `undefined` unless the list merges and each of its items has a unique key. */
function itemsOf(list: readonly Json[], schema: MergeSchema | undefined): Items | undefined {
  if (schema === undefined || (schema.mergeKeys.length === 0 && !schema.strategies.includes("merge"))) return undefined;
  const items: Items = new Map();
  for (const [index, item] of list.entries()) {
    if (isJsonObject(item) !== schema.mergeKeys.length > 0) return undefined;
    const step = isJsonObject(item)
      ? { keys: Object.fromEntries(schema.mergeKeys.map((key) => [key, item[key] ?? null])) }
      : { value: item };
    items.set(canonicalJson(step), { step, item, index });
  }
  return items.size === list.length ? items : undefined;
}
