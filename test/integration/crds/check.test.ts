import { mkdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { canonicalJson } from "../../../src/formats/json.ts";
import { toYaml } from "../../../src/formats/yaml/to-yaml.ts";
import { integer, kept, object, ruled, text, version } from "../../../src/modules/crds/api/crd.test-support.ts";
import { pruneAndDefault } from "../../../src/modules/crds/schema/prune.ts";
import { attempt, run } from "../../../tools/common/shell.ts";
import { until } from "../../../tools/common/wait.ts";
import { kubernetesMinor } from "../../../tools/pinned-programs/versions.ts";
import { access, admin, helm, kubectl, newAccount, writeKubeconfig } from "../../support/cluster/cluster.ts";
import { keelson } from "../../support/common/processes.ts";
import { Widgets } from "../../support/crds/crds.ts";

const touched = ({ findings }) =>
  findings.flatMap(({ severity, rule, objects = [] }) =>
    objects.map(({ name, path, effect }) => `${severity} ${rule} ${name} ${path} ${effect}`),
  );
const deadWebhook = {
  conversion: {
    strategy: "Webhook",
    webhook: { conversionReviewVersions: ["v1"], clientConfig: { url: "https://127.0.0.1:1/" } },
  },
};

describe.concurrent("keelson crd diff", () => {
  test("gives one answer for a file, a folder, git and a piped chart, and refuses input with no CRD", async (t) => {
    const widgets = await Widgets.create(t);
    const [old, next] = [widgets.crd({ a: text, b: text }), widgets.crd({ a: text })];
    const { folder } = widgets;
    const inFolder = (args, input?) =>
      attempt(keelson[0], [keelson[1], "crd", "diff", ...args], { cwd: folder, input });
    const git = (...args) =>
      run("git", ["-c", "user.name=test", "-c", "user.email=test@example.com", ...args], { cwd: folder });
    await mkdir(join(folder, "crds/deep"), { recursive: true });
    await writeFile(join(folder, "crds/deep/w.yaml"), `kind: ConfigMap\n---\n${toYaml(old)}`);
    await writeFile(join(folder, "crds/values.yaml"), "replicas: 1\n");
    await writeFile(
      join(folder, "next.json"),
      Buffer.from(`\ufeff${JSON.stringify(next, null, 2).replaceAll("\n", "\r\n")}`, "utf16le"),
    );
    for (const args of [["init"], ["add", "crds"], ["commit", "-m", "old"]]) await git(...args);

    const expected = await inFolder(["crds/deep/w.yaml", "next.json"]);
    expect(expected).toMatchObject({
      code: 1,
      stdout: expect.stringMatching(/^loss .* v1 spec\.b: .*\[field-removed\]\n.*\n1 loss\n$/),
    });
    for (const source of ["crds", "git:HEAD:crds", "git:HEAD:crds/deep/w.yaml"])
      expect(await inFolder([source, "next.json"])).toEqual(expected);
    expect(
      await inFolder(["crds", "-"], await helm(["template", await widgets.chart(next), "--include-crds"])),
    ).toEqual(expected);
    expect(await inFolder(["crds", "next.json", "--ignore", `field-removed:${widgets.name}:spec.b`])).toMatchObject({
      code: 0,
      stdout: expect.stringContaining("(ignored)"),
    });
    for (const [args, input, problem] of [
      [["crds", "-"], "", "no CustomResourceDefinition in standard input"],
      [["crds", "-"], `${toYaml(old)}---\n${toYaml(next)}`, "differs from the one at"],
      [["git:nowhere:crds", "next.json"], "", "cannot read git:nowhere:crds"],
      [["crds", "next.json", "--ignore=field-remove"], "", "did you mean field-removed"],
    ])
      expect(await inFolder(args, input)).toMatchObject({ code: 2, stderr: expect.stringContaining(problem) });
  });
});

describe.concurrent("keelson crd check", () => {
  test("finds nothing between a CRD and its live copy, and shows what the server refuses", async (t) => {
    const widgets = await Widgets.create(t);
    const crd = widgets.crd(
      {
        a: ruled({ ...integer, default: 1, nullable: false, minimum: 0 }, "self >= 0"),
        b: { "x-kubernetes-int-or-string": true },
      },
      undefined,
      deadWebhook,
    );
    await widgets.install(crd);
    expect(await widgets.report(crd)).toMatchObject({ code: 0, findings: [], unverified: [] });
    const refused = await widgets.report(widgets.crd({ a: ruled(integer, "self.nonsense()") }));
    expect(refused.findings).toContainEqual(expect.objectContaining({ rule: "server-refused", severity: "error" }));
  });

  test("names exactly the three of 1,200 objects that use a removed field, and none of their values", async (t) => {
    const widgets = await Widgets.create(t);
    await widgets.install(widgets.crd({ a: text, b: text, unused: text }));
    const users = [7, 600, 1199];
    for (let start = 0; start < 1200; start += 20)
      await Promise.all(
        Array.from({ length: 20 }, (_, i) =>
          widgets.add(`w${start + i}`, users.includes(start + i) ? { b: "hunter2" } : { a: "x" }),
        ),
      );
    const next = widgets.crd({ a: text, unused: text });

    const report = await widgets.report(next);
    expect([report.code, report.findings[0].count]).toEqual([1, 3]);
    expect(touched(report).sort()).toEqual(users.map((i) => `loss field-removed w${i} spec.b pruned`).sort());
    expect(JSON.stringify([report, await widgets.run("check", next)])).not.toContain("hunter2");
    expect(await widgets.report(widgets.crd({ a: text, b: text }))).toMatchObject({
      code: 0,
      findings: [{ severity: "warn", count: 0 }],
    });
  });

  test("a pruned value under status is a loss", async (t) => {
    const widgets = await Widgets.create(t);
    await widgets.install(widgets.crd({}, object({ seen: text })));
    await widgets.add("w", {}, { seen: "x" });
    const next = widgets.crd({}, object({}));
    expect(await widgets.report(next)).toMatchObject({
      code: 1,
      findings: [{ severity: "loss", objects: [{ section: "status" }] }],
    });
  });

  test("tells an invalid object from a blocked one, as real writes do", async (t) => {
    const widgets = await Widgets.create(t);
    await widgets.install(widgets.crd({ size: integer, port: text, epoch: integer }));
    const specs = { big: { size: 9 }, named: { port: "http" }, stuck: { epoch: 1 }, fine: { size: 1 } };
    for (const [name, spec] of Object.entries(specs)) await widgets.add(name, spec);
    const next = widgets.crd({
      size: { ...integer, maximum: 5 },
      port: integer,
      epoch: ruled(integer, "self > oldSelf"),
    });
    expect(touched(await widgets.report(next))).toEqual([
      "error cel-changed stuck spec.epoch blocked",
      "error type-changed named spec.port blocked",
      "error bound-tightened big spec.size invalid",
    ]);

    await widgets.install(next);
    const { namespace } = widgets;
    const works = (write) =>
      write.then(
        () => true,
        () => false,
      );
    const recreates = (name) =>
      works(
        admin.create(
          widgets.resource(),
          { metadata: { namespace, name: "again" }, spec: specs[name] },
          { dryRun: true },
        ),
      );
    const takesLabel = (name) =>
      works(admin.apply(widgets.resource(), { metadata: { namespace, name, labels: { a: "b" } } }));
    await until("the new schema", async () => !(await recreates("big")));
    expect(await Promise.all(Object.keys(specs).map(takesLabel))).toEqual([true, false, false, true]);
  });

  test("calls a proved change loosened, unless it blocks an object that predates the old schema", async (t) => {
    const widgets = await Widgets.create(t);
    const crd = (a, ...rules) =>
      widgets.versioned([
        version("v1", {}, { schema: { openAPIV3Schema: ruled(object({ spec: object({ a }) }), ...rules) } }),
      ]);
    const short = { ...text, maxLength: 3 };
    await widgets.install(crd(text));
    await Promise.all([widgets.add("old", { a: "much too long" }), widgets.add("new", { a: "x" })]);
    await widgets.install(crd(short));
    const next = crd(short, "!has(self.spec) || !has(self.spec.a) || size(self.spec.a) <= 8");
    expect(touched(await widgets.report(next))).toEqual(["error cel-changed old  blocked"]);
    await widgets.patch("old", { spec: { a: "y" } });
    expect(await widgets.report(next, "--fail-on=warn")).toMatchObject({ code: 0, findings: [{ rule: "loosened" }] });
  });

  test("leaves a rule that it cannot run unverified, until the server decides it on a copy that is then gone", async (t) => {
    const widgets = await Widgets.create(t);
    const size = { ...text, maxLength: 20 };
    const sizes = (of) => ({ type: "object", maxProperties: 9, additionalProperties: of });
    await widgets.install(widgets.crd({ sizes: sizes(size), mail: text }));
    await widgets.add("small", { sizes: { "a.b": "1Mi" }, mail: "a@example.com" });
    const next = widgets.crd({
      sizes: sizes(ruled(size, "quantity(self).isLessThan(quantity('1Gi'))")),
      mail: { ...text, format: "email" },
    });
    expect(await widgets.report(next)).toMatchObject({
      code: 3,
      unverified: [{ rule: "format-changed" }, { rule: "cel-changed" }],
    });
    expect(await widgets.report(next, "--server-validate")).toMatchObject({ code: 0, unverified: [] });

    await widgets.add("large", { sizes: { "a.b": "2Gi", c: "1Mi" } });
    await widgets.add("odd", { mail: "nobody" });
    const report = await widgets.report(next, "--server-validate");
    expect(touched(report)).toEqual([
      "error format-changed odd spec.mail invalid",
      // Before 1.33, a false rule also stops writes to the status.
      `error cel-changed large spec.sizes["a.b"] ${kubernetesMinor < 33 ? "blocked" : "invalid"}`,
    ]);
    await until(
      "the copies to go",
      async () => !(await kubectl(["get", "crd", "-o=name"])).includes(".check.keelson.dev"),
    );
  });

  test("reports a forbidden list or a dead conversion webhook as unverified, not as no objects", async (t) => {
    const widgets = await Widgets.create(t);
    const both = (fields) =>
      widgets.versioned([version("v1", fields), version("v1alpha1", fields, { storage: false })], deadWebhook);
    await widgets.install(widgets.versioned([version("v1", { a: text })]));
    await widgets.add("w", {});
    const token = await newAccount(widgets.namespace, "reader", []);
    const role = `reader-${widgets.namespace}`;
    await kubectl(["create", "clusterrole", role, "--verb=get,update", "--resource=customresourcedefinitions"]);
    await kubectl([
      "create",
      "clusterrolebinding",
      role,
      `--clusterrole=${role}`,
      `--serviceaccount=${widgets.namespace}:reader`,
    ]);
    const asReader = `--kubeconfig=${await writeKubeconfig(t, access, { token })}`;
    const forbidden = await until("the rights", () => widgets.report(widgets.versioned([version("v1", {})]), asReader));
    expect(forbidden).toMatchObject({ code: 3, unverified: [{ message: expect.stringContaining("forbidden") }] });
    expect(forbidden.findings[0].count).toBeUndefined();

    await widgets.install(both({ a: text }));
    t.onTestFinished(() => widgets.install(widgets.versioned([version("v1", {})])));
    expect(await widgets.report(both({}))).toMatchObject({ code: 3, unverified: [{ version: "v1alpha1" }] });
  });

  test("prunes and defaults generated objects under generated schemas exactly as the server does", async (t) => {
    const widgets = await Widgets.create(t);
    const key = fc.constantFrom("a", "b", "a.b", "__proto__", "metadata", "kind");
    const some = (value) => fc.array(fc.tuple(key, value), { maxLength: 4 }).map(Object.fromEntries);
    const flags = fc.record(
      { nullable: fc.constant(true), "x-kubernetes-preserve-unknown-fields": fc.constant(true) },
      { requiredKeys: [] },
    );
    const flagged = (schema) => fc.tuple(schema, flags).map(([own, more]) => ({ ...own, ...more }));
    const { schema, value } = fc.letrec((tie) => ({
      schema: fc.oneof(
        { maxDepth: 3, depthSize: "max" },
        flagged(fc.constantFrom(text, { ...text, default: "d" }, { ...integer, default: 0 }, { type: "object" })),
        fc.constantFrom({ "x-kubernetes-preserve-unknown-fields": true }, { "x-kubernetes-int-or-string": true }),
        flagged(
          fc
            .tuple(some(tie("schema")), fc.constantFrom({}, { default: {} }))
            .map(([fields, more]) => object(fields, more)),
        ),
        flagged(
          fc
            .oneof(tie("schema"), fc.constant(true))
            .map((additionalProperties) => ({ type: "object", additionalProperties })),
        ),
        flagged(tie("schema").map((items) => ({ type: "array", items }))),
        fc.constantFrom(
          { ...kept, "x-kubernetes-embedded-resource": true },
          object({ a: text }, { "x-kubernetes-embedded-resource": true }),
        ),
      ),
      value: fc.oneof(
        { maxDepth: 4, depthSize: "max" },
        fc.constantFrom(null, "x", "", 1, 1.5, true, 2n ** 62n + 1n),
        // A server cannot read an embedded resource at all if its metadata is not an object.
        {
          arbitrary: some(tie("value")).map((all) =>
            "metadata" in all ? { ...all, metadata: { labels: all.metadata } } : all,
          ),
          weight: 4,
        },
        fc.array(tie("value"), { maxLength: 3 }),
        fc.constant({
          apiVersion: "v1",
          kind: "A",
          metadata: { name: "n", namespace: "", labels: {}, odd: 1, ownerReferences: [{ uid: "u", odd: 1 }] },
        }),
      ),
    }));
    const seed = Number(process.env.KEELSON_SEED ?? 8);
    const fields = Object.fromEntries(
      fc.sample(schema, { seed, numRuns: 150 }).map((one, index) => [`f${index}`, one]),
    );
    await widgets.install(widgets.versioned([{ ...version("v1", {}), schema: { openAPIV3Schema: kept } }]));
    const stored = [];
    for (let index = 0; index < 12; index++) {
      const values = fc.sample(value, { seed: seed + index, numRuns: 150 });
      stored.push(
        await widgets.add(`w${index}`, { gone: 1, ...Object.fromEntries(values.map((one, at) => [`f${at}`, one])) }),
      );
    }

    const next = widgets.crd(fields);
    await widgets.install(next);
    await until("the new schema", async () => (await widgets.get("w0")).spec.gone === undefined);
    for (const before of stored) {
      const [{ spec }, { value: ours, pruned }] = [
        await widgets.get(before.metadata.name),
        pruneAndDefault(before, next.spec.versions[0].schema.openAPIV3Schema),
      ];
      expect(pruned.length).toBeGreaterThan(20);
      for (const name of Object.keys(fields))
        expect(
          canonicalJson(ours.spec[name] === undefined ? "absent" : ours.spec[name]),
          canonicalJson([fields[name], before.spec[name]]),
        ).toBe(canonicalJson(spec[name] === undefined ? "absent" : spec[name]));
    }
  });
});
