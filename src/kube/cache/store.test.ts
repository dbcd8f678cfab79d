import fc from "fast-check";
import { expect, test } from "vitest";
import { fuzzing } from "../../../test/support/common/fuzzing.ts";
import { type KubeObject, keyOf } from "../objects/object.ts";
import { Store } from "./store.ts";

function item(name: string, resourceVersion = "1", uid = name): KubeObject {
  return {
    apiVersion: "v1",
    kind: "ConfigMap",
    metadata: { name, namespace: "shop", uid, resourceVersion, creationTimestamp: "" },
  };
}
const keyed = (...objects: KubeObject[]) => new Map(objects.map((object) => [keyOf(object.metadata), object]));

test("a write emits only a difference, and a new UID is a delete and an add", () => {
  const store = new Store();
  expect(store.put(item("a"))).toEqual([{ type: "added", object: item("a"), initial: false }]);
  expect(store.put(item("a"))).toEqual([]);
  expect(store.put(item("a", "2"))).toEqual([{ type: "modified", object: item("a", "2"), previous: item("a") }]);
  expect(store.put(item("a", "2", "new")).map(({ type }) => type)).toEqual(["deleted", "added"]);
  expect(store.remove(item("a", "3", "new"))).toEqual([{ type: "deleted", object: item("a", "2", "new") }]);
  expect(store.remove(item("a"))).toEqual([]);
});

test("a relist emits exactly what was missed, and keeps one copy of what did not change", () => {
  const [store, same] = [new Store(), item("same")];
  expect(store.replace(keyed(same), true)).toEqual([{ type: "added", object: same, initial: true }]);
  for (const name of ["gone", "edited", "reborn"]) store.put(item(name));
  const listed = [item("same"), item("edited", "2"), item("reborn", "2", "other"), item("new")];

  const changes = store.replace(keyed(...listed.map((object) => store.reuse(object))), false);

  expect(changes.map(({ type, object }) => `${type} ${object.metadata.name}`)).toEqual([
    "deleted gone",
    "modified edited",
    "deleted reborn",
    "added reborn",
    "added new",
  ]);
  expect(store.get(same.metadata)).toBe(same);
});

test("an index agrees with the contents after every write", () => {
  const byVersion = ({ metadata }: KubeObject) => [metadata.resourceVersion];
  const pick = fc.constantFrom;
  const writes = fc.array(fc.tuple(pick("put", "remove", "relist"), pick("a", "b", "c"), pick("1", "2")), {
    size: "medium",
  });
  fc.assert(
    fc.property(writes, (steps) => {
      const store = new Store();
      for (const [verb, name, version] of steps) {
        const object = item(name, version);
        if (verb === "relist") store.replace(keyed(...store.list().slice(1), store.reuse(object)), false);
        else store[verb](object);
        const expected = store.list().filter(({ metadata }) => metadata.resourceVersion === "1");
        expect(new Set(store.byIndex(byVersion, "1"))).toEqual(new Set(expected));
      }
    }),
    fuzzing(),
  );
});
