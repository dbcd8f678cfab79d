import { describe, expect, test } from "vitest";
import { hasCode } from "../../../src/kube/errors.ts";
import { integer, kept, object, ruled, text, version } from "../../../src/modules/crds/api/crd.test-support.ts";
import { Crd } from "../../../src/modules/crds/api/crd.ts";
import { pathText } from "../../../src/modules/crds/api/path.ts";
import { describeAffected } from "../../../src/modules/crds/report/render.ts";
import { evaluateRule } from "../../../src/modules/crds/schema/cel/evaluate.ts";
import { until } from "../../../tools/common/wait.ts";
import { admin, kubectl } from "../../support/cluster/cluster.ts";
import { Widgets } from "../../support/crds/crds.ts";
import { tightenings } from "../../support/crds/tightenings.ts";

const firstSeed = Number(process.env.KEELSON_SEED ?? 1);
const seeds = Array.from({ length: Number(process.env.KEELSON_ROUNDS ?? 1) }, (_, round) => firstSeed + round);
const dryRun = true;
/** A merge patch would drop the nulls. */
const setStatus = (value) => [{ op: "add", path: "/status", value }];

const touched = ({ findings }) =>
  findings.flatMap(({ severity, objects = [] }) => objects.map((one) => ({ severity, ...one })));

/** The server answers 500 if it cannot fit a stored object to the schema for an apply. */
const isRefused = (write) =>
  write.then(
    () => false,
    (error) => hasCode(error, 422, 500) || Promise.reject(error),
  );

/** Without the server's OpenAPI documents, which are slow to fetch while other tests change CRDs. */
const applyClientSide = (manifest) =>
  kubectl(["apply", "--validate=false", "--openapi-patch=false", "-f", "-"], { input: JSON.stringify(manifest) });

function editablePaths(value, path = []) {
  if (typeof value !== "object" || value === null) return [];
  return Object.entries(value).flatMap(([key, child]) =>
    key === "free" ? [[...path, key]] : editablePaths(child, [...path, Array.isArray(value) ? Number(key) : key]),
  );
}

/** `next` must declare `spec.marker`, by which the test knows that the server uses it. */
async function confirmPredictions(t, widgets, next, names) {
  const { spec: lenient } = await widgets.live();
  t.onTestFinished(async () => {
    await widgets.install({ ...next, spec: lenient });
    const release = (name) =>
      until("the finalizer to go", () => widgets.patch(name, { metadata: { finalizers: null } }));
    await Promise.all(names.map(release));
  });
  const report = await widgets.report(next, "--server-validate");
  expect([report.unverified, report.findings.filter(({ rule }) => rule === "server-refused")]).toEqual([[], []]);
  await widgets.install(next);
  await until("the new schema", async () => (await widgets.get(names[0])).spec.marker);
  const [resource, { namespace }] = [widgets.resource(), widgets];
  const hasStatus = next.spec.versions[0].subresources !== undefined;

  const confirm = async (name) => {
    const { spec, status } = await widgets.get(name);
    const patch = (type, body, subresource?, target = name) =>
      admin.patch(resource, { namespace, name: target }, type, body, { dryRun, subresource });
    const recreate = async () => {
      await admin.create(resource, { metadata: { namespace, name: `${name}-again` }, spec });
      if (status?.[name] !== undefined) await patch("json", setStatus(status), "status", `${name}-again`);
    };
    const said = touched(report).filter((one) => one.name === name);
    const fails = (write) => said.some((one) => one.fails?.includes(write));
    const writes = {
      label: [fails("update"), () => patch("merge", { metadata: { labels: { a: "b" } } })],
      finalizer: [fails("update"), () => patch("merge", { metadata: { finalizers: null } })],
      apply: [
        fails("apply"),
        () =>
          admin.apply(resource, { metadata: { namespace, name, labels: { a: "b" } }, spec }, { dryRun, force: true }),
      ],
      create: [fails("create"), recreate],
      ...(hasStatus && { status: [fails("status"), () => patch("merge", { status: { free: 7 } }, "status")] }),
    };
    for (const path of editablePaths({ spec, status })) {
      const subresource = path[0] === "status" ? "status" : undefined;
      const isWithin = said.some(({ within }) => path.some((_, end) => pathText(path.slice(0, end)) === within));
      writes[pathText(path)] = [
        fails(subresource ?? "update") || isWithin,
        () => patch("json", [{ op: "replace", path: `/${path.join("/")}`, value: 7 }], subresource),
      ];
    }
    const [wrong, refused] = [[], []];
    for (const [write, [prediction, attempt]] of Object.entries(writes)) {
      if (await isRefused(attempt())) refused.push(write);
      if (prediction !== refused.includes(write)) wrong.push(write);
    }
    if (refused.some((write) => write !== "create") && !said.some(({ effect }) => effect === "blocked"))
      wrong.push("the effect");
    return wrong.length > 0 ? [JSON.stringify({ wrong, refused, spec, status, said: said.map(describeAffected) })] : [];
  };
  expect((await Promise.all(names.map(confirm))).flat()).toEqual([]);
  return report;
}

const marker = { type: "boolean", default: true };
const held = { finalizers: ["example.com/hold"] };

describe.concurrent("the writes that keelson crd check says will fail", () => {
  test.for(seeds)("are those that the server refuses after random tightenings, seed %i", async (seed, t) => {
    const widgets = await Widgets.create(t);
    const cases = tightenings(seed).map((one, index) => ({
      ...one,
      name: `f${index}`,
      section: (index + seed) % 3 === 0 ? "status" : "spec",
    }));
    const fields = (section, side) => ({
      free: integer,
      ...Object.fromEntries(cases.filter((one) => one.section === section).map((one) => [one.name, one[side]])),
    });
    await widgets.install(widgets.crd(fields("spec", "old"), object(fields("status", "old"))));
    await Promise.all(
      cases.map(async ({ name, section, value }) => {
        const part = (of) => ({ free: 0, ...(of === section && { [name]: value }) });
        const { metadata } = await widgets.add(name, part("spec"), undefined, held);
        await admin.patch(widgets.resource(), metadata, "json", setStatus(part("status")), { subresource: "status" });
      }),
    );
    const next = widgets.crd({ ...fields("spec", "next"), marker }, object(fields("status", "next")));
    await confirmPredictions(
      t,
      widgets,
      next,
      cases.map(({ name }) => name),
    );
  });

  const withStatus = { subresources: { status: {} } };
  test.for([
    ["a rule at the root", ruled({}, "has(self.spec.b)"), {}, withStatus, ["update", "status", "apply", "create"]],
    ["a field that the root requires", { required: ["extra"] }, {}, withStatus, ["update", "apply", "create"]],
    ["a junctor at the root", { not: { required: ["spec"] } }, {}, {}, ["update", "apply", "create"]],
    ["a newly required field", {}, { required: ["b"] }, withStatus, ["edit", "create"]],
  ])("include those that %s stops", async ([, atRoot, atSpec, surface, fails], t) => {
    const widgets = await Widgets.create(t);
    const crd = (fields, root = {}, spec = {}) => {
      const properties = { spec: object({ free: integer, b: text, ...fields }, spec), status: kept, extra: text };
      return widgets.versioned([
        version("v1", {}, { ...surface, schema: { openAPIV3Schema: object(properties, root) } }),
      ]);
    };
    await widgets.install(crd({}));
    await widgets.add("w", { free: 0 }, undefined, held);
    const report = await confirmPredictions(t, widgets, crd({ marker }, atRoot, atSpec), ["w"]);
    expect(touched(report)).toContainEqual(expect.objectContaining({ effect: "blocked", fails }));
  });
});

describe.concurrent("keelson crd check reads an object as the server will", () => {
  test("an object that pruning makes invalid is not passed by --allow-data-loss alone", async (t) => {
    const widgets = await Widgets.create(t);
    const crd = (fields) => widgets.crd({ provider: object(fields, { minProperties: 1 }) });
    await widgets.install(crd({ a: text, b: text }));
    await widgets.add("w", { provider: { b: "x" } });
    expect(await widgets.run("apply", crd({ a: text }), "--allow-data-loss")).toMatchObject({
      code: 1,
      stdout: expect.stringContaining("w: spec.provider is invalid"),
      stderr: expect.stringContaining("--allow-invalid"),
    });
  });

  test("embedded metadata that is no object is not pruned, but makes the object unreadable", async (t) => {
    const widgets = await Widgets.create(t);
    await widgets.install(widgets.crd({ template: kept }));
    await widgets.add("w", { template: { apiVersion: "v1", kind: "A", metadata: "x" } });
    const next = widgets.crd({ template: { ...kept, "x-kubernetes-embedded-resource": true } });
    expect(touched(await widgets.report(next))).toMatchObject([
      { severity: "loss", path: "spec.template.metadata", effect: "blocked", fails: ["read"] },
    ]);

    await admin.with({ fieldManager: "keelson" }).apply(Crd, next);
    await until("the read to fail", () => isRefused(widgets.get("w")));
    await widgets.install(widgets.crd({ template: kept }));
    expect((await until("the object", () => widgets.get("w"))).spec.template.metadata).toBe("x");
  });

  test("a pruned value that equals its default is a loss if a manifest has it", async (t) => {
    const widgets = await Widgets.create(t);
    const ports = (fields) => ({
      type: "array",
      items: object({ k: text, ...fields }, { required: ["k"] }),
      "x-kubernetes-list-type": "map",
      "x-kubernetes-list-map-keys": ["k"],
    });
    await widgets.install(widgets.crd({ ports: ports({ size: { ...integer, default: 1 } }) }));
    const spec = { ports: [{ k: "filled" }, { k: "chosen", size: 1 }] };
    const { apiVersion, kind } = widgets.resource();
    const manifest = (name) => ({ apiVersion, kind, metadata: { namespace: widgets.namespace, name }, spec });
    await admin.apply(widgets.resource(), manifest("server-side"));
    await applyClientSide(manifest("client-side"));
    await widgets.add("created", { ports: [{ k: "filled" }] });
    const next = widgets.crd({ ports: ports({}) });
    const severityWithOnly = async (name) => {
      const { findings } = await widgets.report(next);
      await admin.delete(widgets.resource(), { namespace: widgets.namespace, name });
      return findings[0].severity;
    };
    expect(await severityWithOnly("client-side")).toBe("loss");
    expect(await severityWithOnly("server-side")).toBe("loss");
    await admin.apply(widgets.resource(), { ...manifest("server-side"), spec: { ports: [{ k: "filled" }] } });
    expect(await severityWithOnly("created")).toBe("warn");
  });

  test("a default that goes is an error for the objects that may never have stored it", async (t) => {
    const widgets = await Widgets.create(t);
    await widgets.install(widgets.crd({ size: integer }));
    await widgets.add("early", {});
    const { apiVersion, kind, metadata } = await widgets.add("pinned", {});
    await widgets.install(widgets.crd({ size: { ...integer, default: 1 } }));
    await until("the default", async () => (await widgets.get("early")).spec.size);
    await widgets.add("late", {});
    const pinned = { apiVersion, kind, metadata: { namespace: metadata.namespace, name: "pinned" }, spec: { size: 1 } };
    await applyClientSide(pinned);
    const next = widgets.crd({ size: integer });
    const report = await widgets.report(next);
    expect([report.code, touched(report)]).toMatchObject([
      1,
      [{ severity: "error", name: "early", effect: "defaulted", unlessStored: "absent" }],
    ]);

    await widgets.install(next);
    await until("the value to go", async () => (await widgets.get("early")).spec.size === undefined);
    for (const name of ["late", "pinned"]) expect((await widgets.get(name)).spec.size).toBe(1);
  });

  test("CEL's string functions give the server's answers", async (t) => {
    const widgets = await Widgets.create(t);
    const numbers = [0, 1, 2, 3];
    const parts = ["''", "'a'", "'😀'"];
    const rules = [
      ...parts.flatMap((part) =>
        numbers.flatMap((n) => [
          `self.indexOf(${part}) == ${n}`,
          `self.lastIndexOf(${part}) == ${n}`,
          `self.indexOf(${part}, ${n}) == 2`,
          `self.lastIndexOf(${part}, ${n}) == 1`,
          `size(self.split(${part})) == ${n}`,
          `self.split(${part}, ${n - 1}) == self.split(${part})`,
          `size(self.split(${part}, ${n})) == 2`,
          `self.replace(${part}, '$&', ${n - 1}).endsWith('$&')`,
          `size(self.replace(${part}, '--', ${n})) == 5`,
        ]),
      ),
      ...parts.map((part) => `size(self.replace(${part}, '--')) > 8`),
      ...numbers.flatMap((n) => [
        `size(self) == ${n}`,
        `size(self) >= ${n} && self.charAt(${n}) == '😀'`,
        `size(self) >= ${n} && self.substring(${n}) == 'a'`,
        `size(self) >= ${n} && self.substring(0, ${n}) == '😀a'`,
      ]),
      ...["<", "<=", ">", ">="].map((operator) => `self ${operator} '\\uff5e'`),
      "self.lowerAscii() == self",
      "self.upperAscii() == self",
      "self.trim() == self",
      "self.matches('^.{2}$')",
      "matches(self, '^[[:alpha:]]+$')",
      "self.matches('^\\\\s')",
    ];
    const values = ["", "a", "😀a", "a😀a", "😀😀a😀", "～", "É", "\u0085a", "\ufeffa", "a\n"];
    const schema = { ...text, maxLength: 9 };
    const validations = rules.map((rule, index) => ({ rule, message: `rule ${index};` }));
    await widgets.install(widgets.crd({ a: { ...schema, "x-kubernetes-validations": validations } }));
    for (const a of values) {
      const refusal = await widgets.add("w", { a }).catch((error) => JSON.stringify(error.causes));
      const differing = rules.filter(
        (rule, index) => evaluateRule({ rule }, a, schema) !== !refusal.includes(`rule ${index};`),
      );
      expect(differing, JSON.stringify(a)).toEqual([]);
    }
  });
});
