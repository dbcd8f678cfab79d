/** How each RDB type is laid out, in as much detail as it takes to find where a value ends. */

export type Field =
  | { readonly is: "length" | "string" }
  | { readonly is: "bytes"; readonly count: number }
  /** A count, then `header` once, then `item` that many times. */
  | { readonly is: "list"; readonly header: Layout; readonly item: Layout }
  /** A tag, then the case of that number. With `repeats`, more follow until the tag is 0. */
  | { readonly is: "choice"; readonly cases: readonly Layout[]; readonly repeats: boolean };

export type Layout = readonly Field[];

/** The magic word of a file. The two number their types alike up to RDB 11, and Valkey writes `REDIS` up to there. */
export type Dialect = "REDIS" | "VALKEY";

const length: Field = { is: "length" };
const string: Field = { is: "string" };
const bytes = (count: number): Field => ({ is: "bytes", count });
const list = (...item: Layout): Field => ({ is: "list", header: [], item });
const choice = (...cases: Layout[]): Field => ({ is: "choice", cases, repeats: false });

const time = bytes(8);
const double = bytes(8);
const rawStreamId = bytes(16);
const streamId = [length, length];
/** The end, a signed and an unsigned integer, a float, a double and a string. */
const moduleFields: Field = {
  is: "choice",
  cases: [[], [length], [length], [bytes(4)], [double], [string]],
  repeats: true,
};

function stream(version: number): Layout {
  const since = (first: number, ...fields: Layout): Layout => (version >= first ? fields : []);
  const listpacks = list(string, string);
  const counters = [length, ...streamId, ...since(2, ...streamId, ...streamId, length)];
  const pending = list(rawStreamId, time, length);
  const consumers = list(string, time, ...since(3, time), list(rawStreamId));
  const released = list(rawStreamId);
  const groups = list(string, ...streamId, ...since(2, length), pending, consumers, ...since(5, released));
  const idempotentProducers = [length, length, list(string, list(string, ...streamId)), length, length];
  return [listpacks, ...counters, groups, ...since(4, ...idempotentProducers)];
}

/** The header is an optional insert position. An item is an index, and a string, an integer, a float or a short string. */
const array: Field = {
  is: "list",
  header: [choice([], [length])],
  item: [length, choice([string], [bytes(8)], [double], [string])],
};

export const stringType = 0;

type Types = Readonly<Record<number, Layout | undefined>>;

const sharedTypes: Types = {
  [stringType]: [string],
  1: [list(string)], // LIST
  2: [list(string)], // SET
  4: [list(string, string)], // HASH
  5: [list(string, double)], // ZSET_2
  7: [length, moduleFields], // MODULE_2
  9: [string], // HASH_ZIPMAP
  10: [string], // LIST_ZIPLIST
  11: [string], // SET_INTSET
  12: [string], // ZSET_ZIPLIST
  13: [string], // HASH_ZIPLIST
  14: [list(string)], // LIST_QUICKLIST
  15: stream(1),
  16: [string], // HASH_LISTPACK
  17: [string], // ZSET_LISTPACK
  18: [list(length, string)], // LIST_QUICKLIST_2
  19: stream(2),
  20: [string], // SET_LISTPACK
  21: stream(3),
};

export const valueLayouts: Readonly<Record<Dialect, Types>> = {
  REDIS: {
    ...sharedTypes,
    22: [list(length, string, string)], // HASH_METADATA_PRE_GA
    23: [string], // HASH_LISTPACK_EX_PRE_GA
    24: [time, list(length, string, string)], // HASH_METADATA
    25: [time, string], // HASH_LISTPACK_EX
    26: stream(4),
    27: stream(5),
    28: [array],
  },
  VALKEY: {
    ...sharedTypes,
    22: [list(string, string, time)], // HASH_2
  },
};

export const opcodes = {
  /** In Redis only. */
  keyMetadata: 243,
  functionLibrary: 245,
  auxiliary: 250,
  expiryMs: 252,
  expirySeconds: 253,
  selectDatabase: 254,
  end: 255,
} as const;

export const keyMetadata: Layout = [list(bytes(4), moduleFields)];

const sharedIgnored: Types = {
  244: [length, length, length], // SLOT_INFO
  247: [length, moduleFields], // MODULE_AUX
  248: [length], // IDLE
  249: [bytes(1)], // FREQ
  251: [length, length], // RESIZEDB
};

/** The opcodes that a restore has no use for. */
export const ignoredLayouts: Readonly<Record<Dialect, Types>> = {
  REDIS: sharedIgnored,
  VALKEY: { ...sharedIgnored, 243: [string, list(length, length)] }, // SLOT_IMPORT
};
