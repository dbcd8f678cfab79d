/** KEELSON_SEED gives other changes, and KEELSON_ROUNDS more of them. */
import fc from "fast-check";
import { expect, test } from "vitest";
import { stringifyJson } from "../../../src/formats/json.ts";
import { hasCode } from "../../../src/kube/errors.ts";
import { Crd } from "../../../src/modules/crds/api/crd.ts";
import { diffAll } from "../../../src/modules/crds/diff/diff.ts";
import { goalOf } from "../../../src/modules/crds/proof/goal.ts";
import { refusedUpdate, witnessTo } from "../../../src/modules/crds/proof/witness.ts";
import { conforms } from "../../../src/modules/crds/schema/validate.ts";
import { admin } from "../../support/cluster/cluster.ts";
import { Widgets } from "../../support/crds/crds.ts";
import { schemaChanges } from "../../support/crds/schema-changes.ts";

const firstSeed = Number(process.env.KEELSON_SEED ?? 1);
const seeds = Array.from({ length: Number(process.env.KEELSON_ROUNDS ?? 1) }, (_, round) => firstSeed + round);
const [changeCount, valueCount, updateCount] = [200, 16, 4];

const mapped = (all, change) => Object.fromEntries(Object.entries(all).map(([name, one]) => [name, change(one, name)]));
const filtered = (all, isKept) => Object.fromEntries(Object.entries(all).filter(([name, one]) => isKept(name, one)));

/** The fields that the server takes. Some errors hide others, so it is asked until it has none. */
async function acceptedFields(fields, write) {
  try {
    await write(fields);
    return fields;
  } catch (error) {
    const named = hasCode(error, 422) ? error.message.match(/\bfield\d+\b/g) : null;
    if (!named?.some((name) => name in fields)) throw error;
    return acceptedFields(
      filtered(fields, (name) => !named.includes(name)),
      write,
    );
  }
}

function valid(widgets, spec) {
  const metadata = { namespace: widgets.namespace, name: "trial" };
  return acceptedFields(spec, (spec) => admin.create(widgets.resource(), { metadata, spec }, { dryRun: true }));
}

/** Of the fields that have a valid stored value. */
async function validUpdates(widgets, name, stored, written) {
  const object = await widgets.add(name, await valid(widgets, stored));
  const update = (spec) => admin.update(widgets.resource(), { ...object, spec }, { dryRun: true });
  return acceptedFields(
    filtered(written, (field) => field in object.spec),
    update,
  );
}

/** One CRD with all the old schemas, and one with all the new. What the server refuses as a schema is left out. */
async function installed(scenario, seed) {
  const [before, after] = [await Widgets.create(scenario), await Widgets.create(scenario)];
  const samples = fc.sample(schemaChanges, { seed, numRuns: changeCount, unbiased: true });
  let changes = Object.fromEntries(samples.map((one, index) => [`field${index}`, one]));
  const sides = Object.entries({ old: before, next: after });
  const crdOf = (widgets, side, all) => widgets.crd(mapped(all, (one) => one[side]));
  for (const [side, widgets] of sides)
    changes = await acceptedFields(changes, (all) => admin.create(Crd, crdOf(widgets, side, all), { dryRun: true }));
  for (const [side, widgets] of sides) {
    await widgets.install(crdOf(widgets, side, changes));
    scenario.onTestFinished(() => admin.delete(Crd, { name: widgets.name }));
  }
  const { findings } = await diffAll([crdOf(before, "old", changes)], [crdOf(before, "next", changes)], false);
  const found = (name) => findings.filter(({ probe }) => probe?.at[1] === name);
  return { before, after, changes: mapped(changes, (one, name) => ({ ...one, findings: found(name) })) };
}

/** For each field, what shows its errors: whole values of the field, and updates from one to another. */
function evidenceIn({ old, next, findings }) {
  const ask = ({ probe }) => goalOf({ ...probe, at: probe.at.slice(2) }, { old, next }, true);
  return {
    witnesses: findings
      .filter(({ witness }) => witness !== undefined)
      .map((one) => (one.probe.at.length === 2 ? one.witness : witnessTo(ask(one)))),
    updates: findings.filter(({ message }) => /refuses an update/.test(message)).map((one) => refusedUpdate(ask(one))),
  };
}

/** The first of each field's list, then the second of each, and so on. */
function* inBatches(lists) {
  for (let index = 0; Object.values(lists).some((list) => index < list.length); index++)
    yield filtered(
      mapped(lists, (list) => list[index]),
      (_, one) => one !== undefined,
    );
}

test.for(seeds)("the server confirms every witness, and refutes no loosened: seed %i", async (seed, scenario) => {
  const { before, after, changes } = await installed(scenario, seed);
  const [wrong, counts] = [[], { witnesses: 0, values: 0 }];
  let objects = 0;
  const compare = async (batch, isUpdate, judge) => {
    const name = `w${objects++}`;
    const ask = (widgets) =>
      isUpdate
        ? validUpdates(widgets, name, ...[0, 1].map((index) => mapped(batch, (pair) => pair[index])))
        : valid(widgets, batch);
    const [was, is] = await Promise.all([ask(before), ask(after)]);
    for (const [field, value] of Object.entries(batch)) {
      const { old, next, findings } = changes[field];
      const problem = judge(field in was, field in is);
      if (problem) wrong.push(stringifyJson({ problem, value, old, next, said: findings.map((one) => one.message) }));
    }
  };

  const evidence = mapped(changes, evidenceIn);
  for (const kind of ["witnesses", "updates"])
    for (const batch of inBatches(mapped(evidence, (one) => one[kind])))
      await compare(batch, kind === "updates", (was, is) => {
        counts.witnesses += 1;
        return was ? is && "the new schema accepts it" : "the old schema refuses it";
      });

  const loosened = filtered(
    changes,
    (_, { findings }) =>
      findings.some(({ rule }) => rule === "loosened") &&
      findings.every(({ severity, rule }) => severity === "info" || /^(enum-widened|default-added)$/.test(rule)),
  );
  const refute = (was, is) => {
    counts.values += Number(was);
    return was && !is && "it is called loosened";
  };
  let draws = 0;
  const likely = ({ old, values }) => {
    const all = fc.sample(values, { seed: seed * 1000 + draws++, numRuns: 8 * valueCount, unbiased: true });
    const distinct = new Map(all.map((one) => [stringifyJson(one), one]));
    return [...distinct.values()].filter((one) => conforms(one, old) !== false).slice(0, valueCount);
  };
  for (const batch of inBatches(mapped(loosened, likely))) await compare(batch, false, refute);
  const ofUpdates = filtered(loosened, (_, { next }) => stringifyJson(next).includes("oldSelf"));
  const pairs = (change) => {
    const [stored, written] = [likely(change), likely(change)];
    return stored.slice(0, updateCount).map((one, index) => [one, written[index] ?? one]);
  };
  for (const batch of inBatches(mapped(ofUpdates, pairs))) await compare(batch, true, refute);

  const proofs = Object.values(loosened).filter(({ findings }) =>
    findings.some((one) => /was valid/.test(one.message)),
  );
  expect(wrong).toEqual([]);
  expect(counts.witnesses).toBeGreaterThan(50);

  expect(proofs.length).toBeGreaterThan(20);
  expect(counts.values).toBeGreaterThan(100);
});
