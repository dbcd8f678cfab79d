import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { deepFreeze } from "../../../formats/json.ts";
import { digester } from "../api/ownership.ts";
import { asStored, coarsened, planTarget } from "./plan.ts";

const digest = digester();
const rulesFor = (type, more) => ({
  type,
  byPosition: false,
  digest,
  hasStatus: false,
  keptDepth: 0,
  copied: [],
  ...more,
});
/** The object after each of `rows` has been written in turn; a function edits the object in between. */
function written(rules, first, ...rows) {
  let [live, claim] = [first, undefined];
  for (const wanted of rows) {
    if (typeof wanted === "function") {
      live = wanted(structuredClone(live));
      continue;
    }
    const plan = planTarget({ live: deepFreeze(live), wanted: deepFreeze(wanted), claim }, rules);
    [live, claim] = plan.do === "delete" ? [] : [plan.object ?? live, plan.claim];
  }
  return live;
}
const setting = (more) => (live) => ({ ...live, ...more });

describe("a Patcher", () => {
  const [classic, successor] = [rulesFor("Patcher", { byPosition: true }), rulesFor("Patcher")];
  const web = { name: "web", image: "1" };

  test.for([
    ["maps merge, and null deletes", classic, { a: { x: 1, y: 1 } }, [{ a: { y: null, z: 1 } }], { a: { x: 1, z: 1 } }],
    [
      "lists merge by position and never shrink",
      classic,
      { l: [web, 2] },
      [{ l: [{ image: "2" }] }],
      { l: [{ ...web, image: "2" }, 2] },
    ],
    ["extra items are appended", classic, { l: [1] }, [{ l: [null, 2, 3] }], { l: [1, 2, 3] }],
    ["the successor replaces lists", successor, { l: [web, 2] }, [{ l: [{ image: "2" }] }], { l: [{ image: "2" }] }],
    ["a leaf that is no longer produced goes", classic, {}, [{ a: { x: 1, y: 1 } }, { a: { x: 1 } }], { a: { x: 1 } }],
    ["retraction restores no older value", classic, { a: "old", b: 1 }, [{ a: "ours" }, undefined], { b: 1 }],
    [
      "retraction spares what another has changed",
      classic,
      {},
      [{ a: 1, b: 1 }, setting({ a: 2 }), undefined],
      { a: 2 },
    ],
    [
      "a map that was empty before is not taken with our leaves",
      classic,
      { from: [{ selector: {} }] },
      [{ from: [{ selector: { match: { a: "1" } } }] }, { from: [{ selector: { match: { b: "1" } } }] }, undefined],
      { from: [{ selector: {} }] },
    ],
    ["nor is a list", classic, { l: [] }, [{ l: [1], a: 1 }, { a: 1 }], { l: [], a: 1 }],
    ["an empty map of our own goes", classic, {}, [{ a: {} }, { a: { x: 1 } }, undefined], {}],
    ["retraction leaves no null in a list", classic, { l: [1] }, [{ l: [1, 2, { x: 1 }, 4] }, undefined], { l: [1] }],
    [
      "an item's name is not ours for being repeated",
      classic,
      { l: [web] },
      [{ l: [{ name: "web", dir: "/" }] }, undefined],
      { l: [web] },
    ],
    ["no item is written past a gap", classic, { l: [1] }, [{ l: [null, null, { a: 1, b: 1 }] }], { l: [1] }],
    [
      "an item keeps its name while it has others' fields",
      classic,
      { l: [web] },
      [{ l: [{ name: "ours" }] }, undefined],
      { l: [{ ...web, name: "ours" }] },
    ],
    ["an empty map claims nothing in it", classic, { a: { x: 1 } }, [{ a: {} }, undefined], { a: { x: 1 } }],
    ["an empty list keeps what others add", classic, {}, [{ l: [] }, setting({ l: [1] }), { l: [] }], { l: [1] }],
    ["__proto__ is a key", classic, {}, [JSON.parse('{"__proto__": {"x": 1}}')], JSON.parse('{"__proto__": {"x": 1}}')],
  ])("%s", ([_, rules, live, rows, expected]) => {
    expect(written(rules, live, ...rows)).toEqual(expected);
  });

  test("writing a row twice is writing it once, and retracting it never touches another's keys", () => {
    const { value } = fc.letrec((tie) => ({
      value: fc.oneof(
        { maxDepth: 3 },
        fc.nat(2),
        fc.array(tie("value"), { maxLength: 3 }),
        fc.dictionary(fc.constantFrom("a", "b"), tie("value"), { noNullPrototype: true }),
      ),
    }));
    const holds = (rules, theirs, rows) => {
      const wanted = rows.map((ours) => ({ shared: { ours } }));
      const once = written(rules, { shared: { theirs } }, ...wanted);
      expect(written(rules, { shared: { theirs } }, ...wanted, wanted.at(-1))).toEqual(once);
      expect(written(rules, { shared: { theirs } }, ...wanted, undefined).shared.theirs).toEqual(theirs);
      expect(written(rules, { shared: { theirs } }, wanted[0], undefined)).toEqual({ shared: { theirs } });
    };
    fc.assert(
      fc.property(fc.constantFrom(classic, successor), value, fc.array(value, { minLength: 1, maxLength: 3 }), holds),
      { seed: 1, numRuns: 2000 },
    );
  });

  test("leaves of a row that may merely be failing are spared, and still claimed", () => {
    const { object: live, claim } = planTarget({ live: {}, wanted: { a: 1, b: 1 }, claim: undefined }, classic);
    expect(planTarget({ live, wanted: { a: 1 }, claim, sparesLeaves: true }, classic)).toEqual({
      do: "keep",
      object: live,
      claim,
    });
  });

  test("an item past a gap is written once the list has grown", () => {
    const wanted = { l: [null, null, { dir: "/" }] };
    const { object: reply, claim } = planTarget({ live: { l: [web] }, wanted, claim: undefined }, classic);
    const grown = { live: { l: [web, web, web] }, wanted, claim: asStored(claim, wanted, reply, digest) };

    expect(planTarget(grown, classic).object).toEqual({ l: [web, web, { ...web, dir: "/" }] });
  });

  test("a coarse claim removes a map only if all of it is ours", () => {
    const wanted = { data: { a: 1, b: 1 } };
    const claim = coarsened(planTarget({ live: {}, wanted, claim: undefined }, classic).claim, wanted, 1, digest);
    const retracted = (live) => planTarget({ live, wanted: undefined, claim }, classic).object;

    expect(retracted(wanted)).toEqual({});
    expect(retracted({ data: { a: 1, b: 1, theirs: 1 } })).toEqual({ data: { a: 1, b: 1, theirs: 1 } });
  });
});

describe("an Updater", () => {
  const rules = rulesFor("Updater", { hasStatus: true });
  const labelled = (labels) => ({ metadata: { labels } });

  test.for([
    [
      "taking over drops other fields, but not labels or status",
      { old: 1, status: 1, ...labelled({ theirs: "x" }) },
      [{ a: 1, ...labelled({ ours: "x" }) }],
      { a: 1, status: 1, ...labelled({ theirs: "x", ours: "x" }) },
    ],
    [
      "a label that is no longer produced goes",
      labelled({ theirs: "x" }),
      [labelled({ ours: "x" }), { a: 1 }],
      { a: 1, ...labelled({ theirs: "x" }) },
    ],
    [
      "drift is undone, and additions stay",
      undefined,
      [{ a: 1 }, setting({ a: 2, added: 1 }), { a: 1 }],
      { a: 1, added: 1 },
    ],
    ["a changed row is written whole", undefined, [{ a: 1 }, setting({ added: 1 }), { a: 2 }], { a: 2 }],
    ["what it created is deleted", undefined, [{ a: 1 }, { a: 2 }, undefined], undefined],
    ["what it took over stays", { a: 0 }, [{ a: 1 }, undefined], { a: 1 }],
    [
      "others' finalizers stay",
      { metadata: { finalizers: ["theirs"] } },
      [{ metadata: { finalizers: ["a", "b"] } }, { metadata: { finalizers: ["b"] } }],
      { metadata: { finalizers: ["theirs", "b"] } },
    ],
  ])("%s", ([_, live, rows, expected]) => {
    expect(written(rules, live, ...rows)).toEqual(expected);
  });

  test("what the server made of a value is not drift, and a change to that is", () => {
    const [wanted, reply] = [{ cpu: 0.5, paused: false }, { cpu: "500m" }];
    const claim = asStored(
      planTarget({ live: undefined, wanted, claim: undefined }, rules).claim,
      wanted,
      reply,
      digest,
    );

    expect(planTarget({ live: reply, wanted, claim }, rules)).toEqual({ do: "keep", object: reply, claim });
    expect(planTarget({ live: { cpu: "1" }, wanted, claim }, rules).object).toEqual({ cpu: 0.5 });
  });
});
