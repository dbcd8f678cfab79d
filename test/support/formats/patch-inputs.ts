// Model-written generators. Names come from tiny alphabets, so that patches often meet what objects hold.
import fc from "fast-check";
import type { Json, JsonObject } from "../../../src/formats/json.ts";

type Any = fc.Arbitrary<Json>;

const pick = fc.constantFrom;
const mostly = (usual: Any, rare: Any, weight = 8): Any => fc.oneof({ arbitrary: usual, weight }, rare);
const list = (item: Any, maxLength = 4): Any => fc.array(item, { maxLength });
const some = (fields: Record<string, Any>, requiredKeys: string[] = []): fc.Arbitrary<JsonObject> =>
  fc
    .record(fields, { requiredKeys })
    .chain((all) =>
      fc.subarray(Object.keys(all)).map((keys) => [...requiredKeys, ...keys].map((key) => [key, all[key]])),
    )
    .map((entries) => Object.fromEntries(entries));
const mapOf = (keys: string[], value: Any): fc.Arbitrary<JsonObject> =>
  fc.array(fc.tuple(pick(...keys), value), { maxLength: 4 }).map((entries) => Object.fromEntries(entries));
const joined = (...parts: fc.Arbitrary<JsonObject>[]): fc.Arbitrary<JsonObject> =>
  fc.tuple(...parts).map((maps) => Object.fromEntries(maps.flatMap((map) => Object.entries(map))));
const seldom = (map: fc.Arbitrary<JsonObject>, weight: number): fc.Arbitrary<JsonObject> =>
  fc.oneof({ arbitrary: fc.constant({}), weight }, map);

const keys = ["a", "b", "c", "0", "a/b", "~", "", "__proto__", "constructor"];
const scalar: Any = pick<Json[]>(null, true, false, 0, 1, 1.5, "", "x", "y", 9007199254740993n, 9007199254740992n);

function treeOf(depth: number): Any {
  if (depth === 0) return scalar;
  const child = treeOf(depth - 1);
  return fc.oneof(scalar, list(child, 3), mapOf(keys, child));
}

export const anyObject = mapOf(keys, treeOf(2));

/** Mostly `a` and `b`, which hold a map and a list. */
export const patchableObject = joined(
  mapOf(keys, treeOf(2)),
  fc.record({ a: mapOf(keys, treeOf(1)), b: list(treeOf(1)) }),
);

export function jsonPatch(prefix = ""): Any {
  const key = pick("a", "b", "c", "0", "a~1b", "~0", "", "__proto__", "constructor");
  const index = pick("0", "1", "2", "-", "-1", "-2", "-4", "+1", "01", "x");
  const path = fc
    .oneof(fc.tuple(key), fc.tuple(pick("a"), key), fc.tuple(pick("b"), index), fc.tuple(pick("a", "b"), key, index))
    .map((parts) => `${prefix}/${parts.join("/")}`);
  const operation = fc.oneof(
    fc.record({ op: pick("add", "replace"), path, value: treeOf(1) }),
    fc.record({ op: pick("add", "replace", "remove", "remove"), path }),
    fc.record({ op: pick("move", "copy"), path, from: path }),
    fc.record({ op: pick("test"), path, value: fc.oneof(fc.constant(null), scalar) }),
  );
  return fc.array(operation, { minLength: 1, maxLength: 3 });
}

const letters = ["a", "b", "c", "d", "e"];
const word = pick(...letters);
const number = pick(1, 2, 3, 4);
const words = fc.shuffledSubarray(letters);
const labels = mapOf(letters, word);

const volume = some({ name: word, secret: some({ secretName: word }), hostPath: some({ path: word }) }, ["name"]);
const container = fc.record(
  {
    name: word,
    image: word,
    args: list(word),
    env: list(some({ name: word, value: word }, ["name"])),
    ports: list(some({ containerPort: number, protocol: pick("TCP", "UDP") }, ["containerPort"])),
  },
  { requiredKeys: ["name"] },
);

/** The `metadata` and `spec` of a Pod that need not be valid: merge keys repeat. */
export const podParts: fc.Arbitrary<JsonObject> = fc.record({
  metadata: fc.record({ labels, finalizers: words }, { requiredKeys: [] }),
  spec: fc.record(
    {
      containers: list(container, 5),
      volumes: list(volume),
      tolerations: list(some({ key: word })),
      nodeSelector: labels,
    },
    { requiredKeys: ["containers"] },
  ),
});

const orNull = (value: Any): Any => mostly(value, fc.constant(null));
const directive = fc.record({ $patch: mostly(pick("replace", "delete"), pick("merge"), 12) });
const labelsPatch = orNull(joined(mapOf(letters, orNull(word)), seldom(directive, 4)));

/** A patch for the list `field`, sometimes with a `$setElementOrder` that usually agrees with it. */
function listPatch(
  field: string,
  key: string,
  identities: Json[],
  body: fc.Arbitrary<JsonObject>,
): fc.Arbitrary<JsonObject> {
  const identity = pick(...identities).map((value) => ({ [key]: value }));
  const item = fc.oneof(
    { arbitrary: joined(identity, body), weight: 40 },
    { arbitrary: joined(identity, fc.constant({ $patch: "delete" })), weight: 12 },
    { arbitrary: directive, weight: 3 },
    body,
  );
  const items = fc.array(item, { maxLength: 4 });
  const ordered = fc.tuple(items, fc.shuffledSubarray(identities), fc.nat(9)).map(([drawn, order, luck]) => {
    const rank = (entry: JsonObject): number => order.indexOf(entry[key] ?? null);
    const agreeing = drawn
      .filter(
        (entry, index) =>
          entry.$patch || (rank(entry) >= 0 && drawn.findIndex((e) => rank(e) === rank(entry)) === index),
      )
      .sort((left, right) => rank(left) - rank(right));
    return {
      [`$setElementOrder/${field}`]: order.map((value) => ({ [key]: value })),
      ...(luck > 0 && { [field]: luck > 2 ? agreeing : drawn }),
    };
  });
  return fc.oneof({ arbitrary: fc.record({ [field]: orNull(items) }), weight: 2 }, ordered);
}

const containerPatch = joined(
  some({ image: orNull(word), args: orNull(list(word)) }),
  seldom(listPatch("env", "name", letters, some({ value: orNull(word) })), 2),
  seldom(listPatch("ports", "containerPort", [1, 2, 3, 4], some({ protocol: orNull(pick("TCP", "UDP")) })), 3),
);
const volumePatch = joined(
  some({ secret: orNull(joined(some({ secretName: orNull(word) }), seldom(directive, 3))) }),
  seldom(fc.record({ $retainKeys: pick(["name", "secret"], ["name", "secret"], ["name"]) }), 1),
);
// The server takes an addition and a deletion in random order unless `$setElementOrder` is there too.
const finalizersPatch = fc.oneof(
  fc.record({ finalizers: orNull(list(word)) }),
  fc.record({ "$deleteFromPrimitiveList/finalizers": list(word) }),
  fc.tuple(words, words, words).map(([order, added, deleted]) => ({
    "$setElementOrder/finalizers": order,
    finalizers: order.length === 0 ? added : order.filter((name) => added.includes(name)),
    "$deleteFromPrimitiveList/finalizers": deleted.slice(0, 2),
  })),
);

/** A strategic merge patch for `podParts`, using every directive, rightly and now and then wrongly. */
export const podPatch: fc.Arbitrary<JsonObject> = fc.record({
  metadata: joined(some({ labels: labelsPatch }), seldom(finalizersPatch, 1)),
  spec: joined(
    listPatch("containers", "name", letters, containerPatch),
    seldom(listPatch("volumes", "name", letters, volumePatch), 1),
    some({ tolerations: list(mostly(some({ key: orNull(word) }), directive)), nodeSelector: labelsPatch }),
  ),
});
