/**
 * Random changes of schema, version and conversion over random objects. `KEELSON_RUNS` sets how many, and
 * `KEELSON_SEED` which.
 */
import fc from "fast-check";
import { expect, test } from "vitest";
import { stringifyJson } from "../../../src/formats/json.ts";
import { inParallel } from "../../../src/kube/async/parallel.ts";
import { kept, object, text } from "../../../src/modules/crds/api/crd.test-support.ts";
import { Crd, resourceOf, servedVersionsOf } from "../../../src/modules/crds/api/crd.ts";
import { apply } from "../../../src/modules/crds/commands/apply.ts";
import { admin } from "../../support/cluster/cluster.ts";
import { conversionBy, startWebhook } from "../../support/crds/conversion.ts";
import { Widgets } from "../../support/crds/crds.ts";

const seed = Number(process.env.KEELSON_SEED ?? 1);
const runs = Number(process.env.KEELSON_RUNS ?? 20);

const fields = ["a", "b", "c"];
const shapes = {
  text,
  pair: object({ x: text, y: text }),
  half: object({ x: text }),
  kept,
  typed: { ...kept, properties: { y: text } },
  map: { type: "object", additionalProperties: text },
  list: { type: "array", items: object({ x: text, y: text }) },
  short: { type: "array", items: object({ x: text }) },
};
const shape = fc.constantFrom(...Object.keys(shapes));
const field = fc.constantFrom(...fields);
const place = fc.nat(5);
/** `lossless` parks what a version has no field for in an annotation, and `drops-b` does so for all but one field. */
const webhook = fc.constantFrom(undefined, "lossless", "lossy", "lossy", "drops-b", "dead");
const where = fc.option(place, { nil: "all", freq: 2 });
const newVersion = fc.record({ kind: fc.constant("add"), place, without: fc.option(field), stores: fc.boolean() });
const step = fc.oneof(
  fc.record({ kind: fc.constant("field"), where, field, shape: fc.option(shape, { freq: 2 }) }),
  fc.record({ kind: fc.constant("status"), where, shape }),
  newVersion,
  fc.record({ kind: fc.constant("store"), place }),
  fc.record({ kind: fc.constantFrom("serve", "drop"), place }),
  fc.record({ kind: fc.constant("webhook"), webhook }),
);
const history = fc.record({
  shapes: fc.tuple(shape, shape, shape),
  second: newVersion,
  webhook: webhook.filter((one) => one !== "dead"),
  before: fc.array(
    step.filter((one) => one.webhook !== "dead"),
    { maxLength: 2 },
  ),
  change: fc.array(step, { minLength: 1, maxLength: 2 }),
  objects: fc.array(fc.record({ place, uses: fc.subarray([...fields, "status"], { minLength: 2 }) }), {
    minLength: 2,
    maxLength: 3,
  }),
});

function after(model, { kind, ...step }) {
  const { versions } = model;
  const chosen = versions[(step.place ?? step.where) % versions.length];
  const changed = (change) => ({
    ...model,
    versions: versions.map((one) => (step.where === "all" || one === chosen ? { ...one, ...change(one) } : one)),
  });
  const name = `v${Number(versions.at(-1).name.slice(1)) + 1}`;
  return {
    field: () => changed((one) => ({ spec: { ...one.spec, [step.field]: step.shape } })),
    status: () => changed(() => ({ status: step.shape })),
    add: () => ({
      ...model,
      storage: step.stores ? name : model.storage,
      versions: [...versions, { ...chosen, name, served: true, spec: { ...chosen.spec, [step.without]: null } }],
    }),
    store: () => ({ ...model, storage: chosen.name }),
    serve: () => changed((one) => ({ served: !one.served })),
    drop: () => ({ ...model, versions: versions.filter((one) => one !== chosen || one.name === model.storage) }),
    webhook: () => ({ ...model, webhook: step.webhook }),
  }[kind]();
}

/** With a webhook from the start, each version has its own name for field `a`. */
const nameIn = (model, version, key) => (model.renames && key === "a" ? `a${version}` : key);

function convert(model, mode, object, to) {
  if (mode === "dead") throw new Error("no such version");
  const from = object.apiVersion.split("/")[1];
  const { parked = "{}", ...others } = object.metadata.annotations ?? {};
  const values = JSON.parse(parked);
  for (const key of fields) values[key] = object.spec?.[nameIn(model, from, key)] ?? values[key];
  const has = (key) => model.versions.find(({ name }) => name === to)?.spec[key];
  const rest = fields.filter((key) => !has(key) && values[key] && mode !== "lossy" && mode !== `drops-${key}`);
  const spec = Object.fromEntries(fields.filter(has).map((key) => [nameIn(model, to, key), values[key]]));
  const left = rest.length > 0 && { parked: JSON.stringify(Object.fromEntries(rest.map((key) => [key, values[key]]))) };
  return { ...object, metadata: { ...object.metadata, annotations: { ...others, ...left } }, spec };
}

/** Resolves to whether the change was applied. */
async function runChange(widgets, server, models, { shapes: first, second, webhook, before, change, objects }, run) {
  const spec = Object.fromEntries(fields.map((key, at) => [key, first[at]]));
  const oldest = {
    storage: "v1",
    renames: Boolean(webhook),
    versions: [{ name: "v1", served: true, spec, status: "pair" }],
  };
  const isServed = ({ versions }) => versions.some(({ served }) => served);
  const live = before
    .filter(({ kind }) => kind !== "drop")
    .reduce((model, one) => (isServed(after(model, one)) ? after(model, one) : model), {
      ...after(oldest, second),
      webhook,
    });
  const next = change.reduce(after, live);
  const twinsIn = ({ versions }, time) => versions.flatMap(({ name, served }) => (served ? `-${time}-${name}` : []));
  const twins = ["", ...twinsIn(live, "before"), ...twinsIn(next, "after")];
  const names = { kind: `Run${run}`, plural: `run${run}s` };
  const crdOf = (model) => {
    models[`/${run}/${model.webhook}`] = model;
    const url = `https://127.0.0.1:${server.port}/${run}/${model.webhook}`;
    const versions = model.versions.map(({ name, served, spec, status }) => {
      const declared = fields.filter((key) => spec[key]).map((key) => [nameIn(model, name, key), shapes[spec[key]]]);
      const openAPIV3Schema = object({
        spec: object(Object.fromEntries(declared)),
        status: object({ s: shapes[status] }),
      });
      return { name, served, storage: name === model.storage, schema: { openAPIV3Schema } };
    });
    return widgets.versioned(versions, {
      names,
      conversion: model.webhook && conversionBy({ url, caBundle: server.caBundle }),
    });
  };
  let count = 0;
  const fresh = () => `value-${++count}-`;
  const valueFor = (of) =>
    of === "text" ? fresh() : shapes[of].type === "array" ? [{ x: fresh(), y: fresh() }] : { x: fresh(), y: fresh() };
  const ref = (name) => ({ namespace: widgets.namespace, name });
  const create = async (model, crd, { place, uses }, name) => {
    const served = model.versions.filter((one) => one.served);
    const version = served[place % served.length];
    const used = fields.filter((key) => uses.includes(key) && version.spec[key]);
    const spec = Object.fromEntries(used.map((key) => [nameIn(model, version.name, key), valueFor(version.spec[key])]));
    const status = uses.includes("status") ? { s: valueFor(version.status) } : undefined;
    for (const twin of twins)
      await admin.create(resourceOf(crd, version.name), { metadata: ref(`${name}${twin}`), spec, status });
  };
  const readable = async (crd, name) => {
    const views = await Promise.all(
      servedVersionsOf(crd).map((one) => admin.get(resourceOf(crd, one.name), ref(name))),
    );
    return [...new Set(stringifyJson(views.map(({ spec, status }) => [spec, status])).match(/value-\d+-/g))];
  };
  /** A write that the server refuses as invalid loses nothing. */
  const rewrite = (crd, through, name) =>
    admin
      .patch(resourceOf(crd, through), ref(name), "merge", { metadata: { labels: { run: `${++count}` } } })
      .catch((error) => {
        if (error.code !== 422) throw error;
      });

  // The first object is stored under an earlier release.
  await widgets.install(crdOf(oldest));
  await create(oldest, crdOf(oldest), objects[0], "w0");
  const liveCrd = crdOf(live);
  await widgets.install(liveCrd);
  for (const [at, one] of objects.slice(1).entries()) await create(live, liveCrd, one, `w${at + 1}`);

  // A twin shows what a write through a version loses as things stand, which no change is to blame for.
  const expected = new Map();
  for (const at of objects.keys()) {
    expected.set(`w${at}`, await readable(liveCrd, `w${at}`));
    for (const { name } of servedVersionsOf(liveCrd)) {
      await rewrite(liveCrd, name, `w${at}-before-${name}`);
      expected.set(`w${at}-after-${name}`, await readable(liveCrd, `w${at}-before-${name}`));
      await admin.delete(resourceOf(liveCrd, name), ref(`w${at}-before-${name}`));
    }
  }
  // A webhook learns of new versions with its release, and forgets none.
  const nextCrd = crdOf(next);
  models[`/${run}/${next.webhook}`] = { ...next, versions: [...live.versions, ...next.versions] };
  const options = { waivers: [], forcesConflicts: false, isDryRun: false, timeoutMs: 60_000, progress() {} };
  const { stop } = await apply(admin, [nextCrd], { ...options, backupFolder: widgets.folder });

  const now = await admin.get(Crd, nextCrd.metadata);
  const expectWhole = async (name, wanted) =>
    expect(await readable(now, name), stringifyJson({ run, name, stop, live, next })).toEqual(
      expect.arrayContaining(wanted),
    );
  for (const at of objects.keys()) {
    await expectWhole(`w${at}`, expected.get(`w${at}`));
    for (const { name } of stop ? [] : servedVersionsOf(now)) {
      await rewrite(now, name, `w${at}-after-${name}`);
      await expectWhole(`w${at}-after-${name}`, expected.get(`w${at}-after-${name}`) ?? expected.get(`w${at}`));
    }
  }
  await admin.patch(Crd, now.metadata, "merge", { spec: { conversion: { strategy: "None", webhook: null } } });
  await admin.delete(Crd, now.metadata);
  return !stop;
}

test("whenever apply succeeds with no waiver, every value can still be read after a rewrite", {
  timeout: 240_000 + runs * 10_000,
}, async (t) => {
  const widgets = await Widgets.create(t);
  const models = {};
  const server = await startWebhook(t, (one, to, url) => {
    const path = url.split("?")[0];
    return convert(models[path], path.split("/")[2], one, to);
  });
  const outcomes = [];
  await inParallel(fc.sample(history, { seed, numRuns: runs }), async (one, run) => {
    outcomes.push(await runChange(widgets, server, models, one, run));
  });
  const applied = outcomes.filter(Boolean).length;
  console.log(`${applied} of ${runs} changes were applied, and the others stopped`);
  expect([applied > 0, applied < runs]).toEqual([true, true]);
});
