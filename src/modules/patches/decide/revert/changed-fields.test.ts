import fc from "fast-check";
import { expect, test } from "vitest";
import { fuzzing } from "../../../../../test/support/common/fuzzing.ts";
import { deepFreeze, stringifyJson } from "../../../../formats/json.ts";
import { builtInSchema } from "../../../../formats/patch/built-in.ts";
import { changesBetween } from "../../../../formats/patch/field-changes.ts";
import { parseRecordContent } from "../../../../runtime/target-writes/revert-records.ts";
import { recordSchema } from "../../api/revert-record.ts";
import { undo, withWrite } from "./changed-fields.ts";
import { releaseFields } from "./release-fields.ts";

const { root } = builtInSchema({ apiVersion: "v1", kind: "Pod" });
/** The fields after these writes, as they come back from storage. */
const recorded = (...writes) =>
  writes.reduce((fields, [before, after, entry = "e"]) => {
    const next = withWrite(fields, {
      author: { name: entry, hash: "1" },
      template: "",
      before,
      after,
      changes: changesBetween(before, after, root),
    });
    const metadata = { annotations: { "keelson.dev/format-version": "1" } };
    const data = { "record.json": Buffer.from(stringifyJson({ fields: next })).toString("base64") };
    return deepFreeze(parseRecordContent({ metadata, data }, recordSchema).fields);
  }, []);
const edited = [{ name: "e", hash: "2" }];
const pod = (...containers) => ({ spec: { containers } });

const word = fc.constantFrom("a", "b", "c", "__proto__");
const optional = (fields) => fc.record(fields, { requiredKeys: [], noNullPrototype: true });
const named = (fields) =>
  fc.uniqueArray(
    fc.tuple(word, optional(fields)).map(([name, rest]) => ({ name, ...rest })),
    { selector: ({ name }) => name, minLength: 1 },
  );
const labels = fc.uniqueArray(fc.tuple(word, word), { minLength: 1, selector: ([key]) => key }).map(Object.fromEntries);
const anyPod = fc.record(
  {
    metadata: optional({ labels, finalizers: fc.uniqueArray(word, { minLength: 1 }) }),
    spec: optional({
      containers: named({ image: word, args: fc.array(word), env: named({ value: word }) }),
      securityContext: optional({ runAsUser: fc.constantFrom(0, 9007199254740993n) }),
    }),
  },
  { noNullPrototype: true },
);

test("undoing any one write gives back the very object", () => {
  const holds = (before, after) => {
    expect(undo(deepFreeze(after), recorded([deepFreeze(before), after]))).toEqual({ object: before, skipped: [] });
  };
  fc.assert(fc.property(anyPod, anyPod, holds), fuzzing(500));
});

test("undoing any series of writes gives back the first object's values, even if the last write never landed", {
  timeout: 240_000,
}, () => {
  // Several writes may leave a list in another order, or an empty map behind.
  const values = (value) => {
    if (typeof value !== "object") return value;
    const parts = Array.isArray(value) ? value.map((item) => [item.name ?? item, item]) : Object.entries(value);
    const kept = parts.map(([key, part]) => [`_${key}`, values(part)]).filter(([, part]) => part !== undefined);
    return kept.length === 0 ? undefined : Object.fromEntries(kept);
  };
  const holds = (versions, lastLanded) => {
    const fields = recorded(...versions.slice(1).map((after, index) => [versions[index], after]));
    expect(values(undo(versions.at(lastLanded ? -1 : -2), fields).object)).toEqual(values(versions[0]));
  };
  fc.assert(fc.property(fc.array(anyPod, { minLength: 3, maxLength: 5 }), fc.boolean(), holds), fuzzing(1000));
});

test("an item that we added is left whole once someone has edited it, unless we have since repaired that", () => {
  const [ours, theirs] = [pod({ name: "side", image: "ours" }), pod({ name: "side", image: "theirs" })];

  expect(undo(theirs, recorded([pod(), ours]))).toMatchObject({
    object: theirs,
    skipped: [{ shown: "spec.*[name=*]" }],
  });
  expect(undo(ours, recorded([pod(), ours], [theirs, ours])).skipped).toEqual([]);
});

test("a field of an item that someone has removed does not bring the item back", () => {
  const fields = recorded([pod({ name: "a", image: "old" }), pod({ name: "a" })]);
  expect(undo(pod({ name: "b" }), fields)).toMatchObject({ object: pod({ name: "b" }), skipped: fields });
});

test("only what is no longer wanted is released, and nothing of a failing entry", () => {
  const labelled = (labels) => ({ metadata: { labels } });
  const [original, first, now] = [{ a: "old" }, { a: "new", b: "new" }, { a: "new", b: "new", c: "new" }].map(labelled);
  const fields = recorded([original, first], [first, now, "broken"]);

  const wanted = labelled({ a: "old", b: "newer" });
  const result = releaseFields(now, fields, { original, wanted, next: now, applying: edited, failing: ["broken"] });

  expect(result.object).toEqual(labelled({ a: "old", b: "new", c: "new" }));
  expect(result.fields.map(({ path }) => path.at(-1))).toEqual(["b", "c"]);
});

test("an edit of an entry removes the leftovers from our item, and never writes a value", () => {
  const side = (more) => pod({ name: "side", ...more });
  const now = side({ workingDir: "/", args: ["a", "b"], command: ["old"], env: [{ name: "KEY", value: "generated" }] });
  const fields = recorded([pod(), now]);
  const wanted = side({ args: ["a", "c"], command: ["new"], env: [{ name: "KEY", value: "generated again" }] });
  const next = side({ ...now.spec.containers[0], args: ["a", "b", "c"], command: ["new"] });
  const after = (applying) =>
    releaseFields(now, fields, { original: pod(), wanted, next, schema: root, applying, failing: [] }).object;

  expect(after(edited)).toEqual(side({ args: ["a"], command: ["old"], env: [{ name: "KEY", value: "generated" }] }));
  expect(
    after([
      { name: "e", hash: "1" },
      { name: "other", hash: "1" },
    ]),
  ).toEqual(now);
});

test("a list that its owner has rewritten goes back to the owner's, once we have added to that", () => {
  const running = (...args) => pod({ name: "a", args });
  const first = [running("serve"), running("serve", "-v")];

  const appended = recorded(first, [running("serve", "--port"), running("serve", "--port", "-v")]);
  expect(undo(running("serve", "--port", "-v"), appended).object).toEqual(running("serve", "--port"));
  const repaired = recorded(first, [running("drift"), running("serve", "-v")]);
  expect(undo(running("serve", "-v"), repaired).object).toEqual(running("serve"));
});

test("a write that reorders a list is undone item by item, though someone has added to the list since", () => {
  const withEnv = (...names) => ({ spec: { containers: [{ name: "app", env: names.map((name) => ({ name })) }] } });
  const [before, after] = [withEnv("A", "B"), withEnv("OURS", "B", "A")];
  const changes = changesBetween(before, after, builtInSchema({ apiVersion: "v1", kind: "Pod" }).root);
  const fields = withWrite([], { author: { name: "e", hash: "h" }, template: "", before, after, changes });

  expect(undo(withEnv("OURS", "B", "A", "THEIRS"), fields)).toEqual({
    object: withEnv("A", "B", "THEIRS"),
    skipped: [],
  });
});
