import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { deepFreeze } from "../../../formats/json.ts";
import { builtInSchema } from "../../../formats/patch/built-in.ts";
import { createDigest } from "../api/ownership-annotation.ts";
import { planTarget } from "./plan.ts";
import { withServerChanges } from "./server-changes.ts";

const digest = createDigest();
const rulesFor = (type, more) => ({
  type,
  byPosition: false,
  digest,
  schema: builtInSchema({ apiVersion: "v1", kind: "Pod" }).root,
  keptDepth: 0,
  copied: [],
  ...more,
});
/** The object after each of `rows` has been written in turn; a function edits the object in between. */
function written(rules, first, ...rows) {
  let [live, ownership] = [first, undefined];
  for (const wanted of rows) {
    if (typeof wanted === "function") {
      live = wanted(structuredClone(live));
      continue;
    }
    const plan = planTarget({ live: deepFreeze(live), wanted: deepFreeze(wanted), ownership }, rules);
    [live, ownership] = plan.do === "delete" ? [] : [plan.object ?? live, plan.ownership];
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
    ["a field that is no longer produced goes", classic, {}, [{ a: { x: 1, y: 1 } }, { a: { x: 1 } }], { a: { x: 1 } }],
    [
      "retraction restores what was found",
      classic,
      { a: 5, b: 1 },
      [{ a: 8, b: 1 }, { a: 9, b: 2 }, undefined],
      { a: 5, b: 1 },
    ],
    ["so does a row that drops the field", successor, { a: 5 }, [{ a: 8, b: 1 }, { b: 1 }], { a: 5, b: 1 }],
    ["what a null deleted comes back", classic, { a: { x: 1 } }, [{ a: null }, undefined], { a: { x: 1 } }],
    [
      "so do items that someone added to our list",
      successor,
      { l: [1] },
      [{ l: [2] }, setting({ l: [2, 3] }), { l: [2] }, undefined],
      { l: [1, 3] },
    ],
    ["so does a list that was replaced", successor, { l: [1, 2] }, [{ l: [3] }, undefined], { l: [1, 2] }],
    [
      "and a string that a map replaced",
      classic,
      { a: "s" },
      [{ a: { x: 1 } }, { a: { y: 1 } }, undefined],
      { a: "s" },
    ],
    [
      "a stray edit is not what comes back",
      classic,
      { a: 5 },
      [{ a: 8 }, setting({ a: 1 }), { a: 8 }, undefined],
      { a: 5 },
    ],
    [
      "a value that its owner has declared since is",
      { ...classic, isNewOriginal: (_, isOurValue) => !isOurValue },
      { a: 5 },
      [{ a: 8 }, setting({ a: 6 }), { a: 8 }, undefined],
      { a: 6 },
    ],
    [
      "a field that its owner has come to declare stays",
      { ...classic, isNewOriginal: () => true },
      {},
      [{ a: 8 }, undefined],
      { a: 8 },
    ],
    [
      "retraction spares what another has changed",
      classic,
      {},
      [{ a: 1, b: 1 }, setting({ a: 2 }), undefined],
      { a: 2 },
    ],
    [
      "a map that was empty before is not taken with our fields",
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
      [{ l: [web, { name: "ours" }] }, setting({ l: [web, { name: "ours", theirs: 1 }] }), undefined],
      { l: [web, { name: "ours", theirs: 1 }] },
    ],
    ["an empty map owns nothing in it", classic, { a: { x: 1 } }, [{ a: {} }, undefined], { a: { x: 1 } }],
    ["an empty list keeps what others add", classic, {}, [{ l: [] }, setting({ l: [1] }), { l: [] }], { l: [1] }],
    ["__proto__ is a key", classic, {}, [JSON.parse('{"__proto__": {"x": 1}}')], JSON.parse('{"__proto__": {"x": 1}}')],
  ])("%s", ([_, rules, live, rows, expected]) => {
    expect(written(rules, live, ...rows)).toEqual(expected);
  });

  test("writing a row twice is writing it once, and retracting any series of rows restores the start", () => {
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
      expect(written(rules, { shared: { theirs } }, ...wanted, undefined)).toEqual({ shared: { theirs } });
      const over = rows.map((row) => ({ shared: { theirs: row } }));
      expect(written(rules, { shared: { theirs } }, ...over, undefined)).toEqual({ shared: { theirs } });
    };
    fc.assert(
      fc.property(fc.constantFrom(classic, successor), value, fc.array(value, { minLength: 1, maxLength: 3 }), holds),
      { seed: 1, numRuns: 2000 },
    );
  });

  test("fields of a row that may only be failing are kept, and stay owned", () => {
    const { object: live, ownership } = planTarget({ live: {}, wanted: { a: 1, b: 1 }, ownership: undefined }, classic);
    expect(planTarget({ live, wanted: { a: 1 }, ownership, keepsStaleFields: true }, classic)).toEqual({
      do: "keep",
      object: live,
      ownership,
    });
  });

  test("an item past a gap is written once the list has grown", () => {
    const wanted = { l: [null, null, { dir: "/" }] };
    const { object: reply, ownership } = planTarget({ live: { l: [web] }, wanted, ownership: undefined }, classic);
    const grown = {
      live: { l: [web, web, web] },
      wanted,
      ownership: withServerChanges(ownership, wanted, reply, reply, classic),
    };

    expect(planTarget(grown, classic).object).toEqual({ l: [web, web, { ...web, dir: "/" }] });
  });

  const pod = (...containers) => ({ spec: { containers } });
  const env = (...names) => names.map((name) => ({ name, value: name }));
  const app = { name: "app", image: "1", env: env("DB_URL") };
  const dns = (...protocols) => ({
    name: "app",
    ports: protocols.map((protocol) => ({ containerPort: 53, protocol })),
  });

  describe.for([classic, successor])("lists with merge keys, by position $byPosition", (rules) => {
    test.for([
      [
        "an item is added beside the others",
        pod(app),
        pod({ name: "app", env: env("TRACE") }),
        pod({ ...app, env: env("DB_URL", "TRACE") }),
      ],
      ["a container is added", pod(app), pod(web), pod(app, web)],
      [
        "the named item changes, wherever it stands",
        pod(web, app),
        pod({ name: "app", image: "2" }),
        pod(web, { ...app, image: "2" }),
      ],
      ["a new item goes before the one that follows it", pod(app), pod(web, { name: "app" }), pod(web, app)],
      ["others' items keep their order", pod(web, app), pod({ name: "app" }, { name: "web" }), pod(web, app)],
      ["an empty list removes nothing", pod(app), pod({ name: "app", env: [] }), pod(app)],
      ["ports differ by protocol", pod(dns("UDP")), pod(dns("TCP")), pod(dns("UDP", "TCP"))],
    ])("%s", ([_, live, row, expected]) => {
      expect(written(rules, live, row)).toEqual(expected);
      expect(written(rules, live, row, row, undefined)).toEqual(live);
    });

    test("an item of ours goes with the server's defaults, but stays once someone has added to it", () => {
      const { object: sent, ownership } = planTarget({ live: pod(app), wanted: pod(web), ownership: undefined }, rules);
      const stored = { ...web, imagePullPolicy: "Always" };
      const retracted = (live) =>
        planTarget({ live, ownership: withServerChanges(ownership, pod(web), sent, pod(app, stored), rules) }, rules)
          .object;

      expect(retracted(pod(app, stored))).toEqual(pod(app));
      expect(retracted(pod(app, { ...stored, args: ["x"] }))).toEqual(pod(app, { ...stored, args: ["x"] }));
    });
  });
});

describe("an Updater", () => {
  const rules = rulesFor("Updater", { takeOver: true });
  const inits = (...names) => ({ spec: { initContainers: names.map((name) => ({ name })) } });
  const labelled = (labels) => ({ metadata: { labels } });

  test.for([
    [
      "taking over leaves all that the row does not name",
      { old: 1, status: 1, ...labelled({ theirs: "x" }) },
      [{ a: 1, ...labelled({ ours: "x" }) }],
      { old: 1, a: 1, status: 1, ...labelled({ theirs: "x", ours: "x" }) },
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
    [
      "a changed row leaves additions too",
      undefined,
      [{ a: 1, b: 1 }, setting({ added: 1 }), { a: 2 }],
      { a: 2, added: 1 },
    ],
    ["what it created is deleted", undefined, [{ a: 1 }, { a: 2 }, undefined], undefined],
    ["what it took over is given back", { a: 0 }, [{ a: 1, b: 1 }, undefined], { a: 0 }],
    ["what it took over gets no owner", {}, [{ metadata: { ownerReferences: [{ uid: "u" }] } }], {}],
    ["its items follow the row's order", undefined, [inits("a", "b"), inits("c", "b", "a")], inits("c", "b", "a")],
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
    const ownership = withServerChanges(
      planTarget({ live: undefined, wanted, ownership: undefined }, rules).ownership,
      wanted,
      wanted,
      reply,
      rules,
    );

    expect(planTarget({ live: reply, wanted, ownership }, rules)).toEqual({ do: "keep", object: reply, ownership });
    expect(planTarget({ live: { cpu: "1" }, wanted, ownership }, rules).object).toEqual({ cpu: 0.5 });
  });

  test.for([
    ["differs", { a: 1 }, { a: 2 }, "refuse"],
    ["lacks a field", { a: 1 }, { b: 1 }, "refuse"],
    ["lacks an item", inits("a"), inits("b"), "refuse"],
    ["spells a number in another way", { data: { k: "1" } }, { data: { k: "1.0" } }, "refuse"],
    ["has more", { a: 1, b: 1 }, { a: 1 }, "keep"],
    ["has the server's spellings", { limits: { cpu: "500m" } }, { limits: { cpu: 0.5 }, paused: false }, "keep"],
  ])("without takeOver, another's object that %s: %s", ([_, live, wanted, step]) => {
    expect(planTarget({ live, wanted, ownership: undefined }, rulesFor("Updater")).do).toBe(step);
  });

  test("a Patcher that has lost its type takes nothing over", () => {
    const { object: live, ownership } = planTarget(
      { live: { a: 0 }, wanted: { a: 1 }, ownership: undefined },
      rulesFor("Patcher"),
    );

    expect(planTarget({ live, wanted: { a: 2 }, ownership }, rulesFor("Updater")).do).toBe("refuse");
  });

  test("in a view it takes any object, and writes a changed row whole", () => {
    const inView = rulesFor("Updater", { isView: true });

    expect(written(inView, { old: 1 }, { a: 1 }, setting({ added: 1 }), { a: 2 })).toEqual({ a: 2 });
  });
});
