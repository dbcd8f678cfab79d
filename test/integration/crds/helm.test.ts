import { readdir, writeFile } from "node:fs/promises";
import { delimiter, dirname, join, resolve } from "node:path";
import { describe, expect, test } from "vitest";
import { toYaml } from "../../../src/formats/yaml/to-yaml.ts";
import { text } from "../../../src/modules/crds/api/crd.test-support.ts";
import { Crd, resourceOf } from "../../../src/modules/crds/api/crd.ts";
import { awaitEstablished } from "../../../src/modules/crds/observe/crds.ts";
import { attempt, run } from "../../../tools/common/shell.ts";
import { until } from "../../../tools/common/wait.ts";
import { packages } from "../../../tools/pinned-programs/catalog.ts";
import { program } from "../../../tools/pinned-programs/install.ts";
import {
  access,
  admin,
  cluster,
  grant,
  helm,
  kubectl,
  newAccount,
  unique,
  writeKubeconfig,
} from "../../support/cluster/cluster.ts";
import { chartOf, under, writeFiles } from "../../support/common/folders.ts";
import { keelson } from "../../support/common/processes.ts";
import { backupIn, succeeds, Widgets } from "../../support/crds/crds.ts";

const fieldsOf = (crd) => Object.keys(crd.spec.versions[0].schema.openAPIV3Schema.properties.spec.properties);

describe.concurrent("keelson crd adopt", () => {
  test("hands a CRD from kubectl to Helm, after which nothing needs force", async (t) => {
    const widgets = await Widgets.create(t);
    const [one, two, three] = [{ a: text }, { a: text, b: text }, { a: text, b: text, c: text }].map((fields) =>
      widgets.crd(fields),
    );
    const release = ["first", "-n", widgets.namespace];
    const adopt = (name, ...flags) => widgets.run("adopt", one, "--release", name, "-n", widgets.namespace, ...flags);
    await kubectl(["apply", "-f", "-"], { input: JSON.stringify(one) });
    await until("the CRD", () => widgets.add("w", { a: "x" }));
    await succeeds(adopt("first", "--dry-run"));
    await expect(helm(["install", ...release, await widgets.chart(one)])).rejects.toThrow("ownership");

    await succeeds(adopt("first"));
    expect([(await widgets.live()).metadata.generation, (await adopt("first")).stdout]).toEqual([
      1,
      expect.stringContaining("already adopted"),
    ]);
    await helm(["install", ...release, await widgets.chart(one)]);
    await succeeds(widgets.run("apply", two));
    await helm(["upgrade", ...release, await widgets.chart(three)]);
    expect(fieldsOf(await widgets.live())).toEqual(["a", "b", "c"]);
    await helm(["rollback", ...release]);
    expect([fieldsOf(await widgets.live()), (await widgets.get("w")).spec]).toEqual([["a"], { a: "x" }]);

    expect(await adopt("second")).toMatchObject({ code: 2, stderr: expect.stringContaining("--force") });
    expect((await succeeds(adopt("second", "--force"))).stdout).toMatch(
      /warning: uninstalling release \S+first deletes it/,
    );
    await helm(["install", "second", "-n", widgets.namespace, await widgets.chart(two)]);
  });
});

const keep = { "helm.sh/resource-policy": "keep" };
const settings = { apiVersion: "v1", kind: "ConfigMap", metadata: { name: "{{ .Release.Name }}-settings" } };

/** A chart with a name of its own, its release `app`, and the commands of a user who has this Helm. */
async function helmRelease(t, version = "helm") {
  const widgets = await Widgets.create(t);
  const { namespace, folder, group } = widgets;
  const [path, chartName] = [await program(packages[version]), unique("chart")];
  const env = { KUBECONFIG: cluster.kubeconfig, PATH: `${dirname(path)}${delimiter}${process.env.PATH}` };
  const helm = (...args) => run(path, [...args, "-n", namespace], { env });
  const crd = (kind, annotations?) => {
    const made = widgets.crd({ a: text }, undefined, { names: { kind, plural: `${kind.toLowerCase()}s` } });
    return { ...made, metadata: { ...made.metadata, annotations } };
  };
  const command = (args, input?) => attempt(keelson[0], [keelson[1], "crd", ...args], { cwd: folder, env, input });
  return {
    ...{ namespace, folder, group, helm, crd, command },
    chart: (files) => writeFiles(join(folder, unique("version")), chartOf(chartName, files)),
    output: (chart, ...flags) => helm("template", "app", chart, "--include-crds", ...flags),
    async add(...kinds) {
      for (const one of kinds.map((kind) => crd(kind))) {
        await awaitEstablished(admin, one.metadata, 60_000);
        await admin.create(resourceOf(one, "v1"), { metadata: { namespace, name: "one" } });
      }
    },
    /** The exit code, and each deletion as `PLURAL SEVERITY COUNT`. */
    async check(input, ...args) {
      const { code, stdout, stderr } = await command(
        ["check", ...(input === undefined ? [] : ["-"]), ...args, "-o=json"],
        input,
      );
      if (stdout === "") return [code, stderr];
      const { findings, unverified } = JSON.parse(stdout);
      const deletions = [...findings, ...unverified].filter(({ rule }) => rule === "crd-removed");
      return [
        code,
        ...deletions.map(({ crd, severity = "unverified", count = "" }) =>
          `${crd.split(".")[0]} ${severity} ${count}`.trim(),
        ),
      ];
    },
    async live() {
      const all = (await admin.list(Crd, { metadataOnly: true })).map(({ metadata }) => metadata);
      return all.flatMap(({ name, deletionTimestamp }) =>
        name.endsWith(group) && !deletionTimestamp ? name.split(".")[0] : [],
      );
    },
  };
}

describe.concurrent("the CRDs that helm upgrade would delete", () => {
  test.for(["helm", "helm3"])("are those that %s then deletes, and the printed fix keeps one", async (version, t) => {
    const { crd, chart, helm, add, output, check, command, live, group, namespace } = await helmRelease(t, version);
    const hook = { "helm.sh/hook": "pre-install" };
    const staying = { "templates/stay.yaml": crd("Stay"), "templates/settings.yaml": settings };
    const templates = ["Moved", "Gone", "Empty", "Hooked", "Fixed"].map((kind) => [
      `templates/${kind}.yaml`,
      crd(kind),
    ]);
    const old = await chart({
      ...staying,
      ...Object.fromEntries(templates),
      "templates/kept.yaml": crd("Kept", keep),
      "templates/unkept.yaml": crd("Unkept", keep),
      "templates/hook.yaml": crd("Hook", hook),
      "crds/plain.yaml": crd("Plain"),
      ...under("charts/sub", chartOf("sub", { "templates/crd.yaml": crd("Sub") })),
    });
    await helm("install", "app", old);
    await add("Moved", "Gone");
    await kubectl(["annotate", "crd", `unkepts.${group}`, "helm.sh/resource-policy=Keep", "--overwrite"]);
    const next = await chart({
      ...staying,
      "templates/hooked.yaml": crd("Hooked", hook),
      "crds/all.yaml": `---\n${toYaml(crd("Fixed"))}---\n${toYaml(crd("Moved", keep))}`,
    });
    const piped = await output(next);

    const { stdout, code } = await command(["adopt", "-", "--release=app", "-n", namespace, "--dry-run"], piped);
    expect(code).toBe(1);
    await kubectl(/kubectl (annotate crd fixeds.*) \[/.exec(stdout)[1].split(" "));
    expect(await check(piped)).toEqual([
      ...[1, "emptys warn 0", "gones loss 1", "hookeds warn 0", "moveds loss 1", "subs warn 0", "unkepts warn 0"],
    ]);
    await helm("upgrade", "app", next);
    expect(await live()).toEqual(["fixeds", "hooks", "kepts", "plains", "stays"]);
  });

  test("stop apply, which saves them if told to go on, and leaves a policy on each CRD that moves with one", async (t) => {
    const { crd, chart, helm, add, output, command, live, group, folder } = await helmRelease(t);
    const files = { "templates/a.yaml": crd("Moved"), "templates/b.yaml": crd("Gone") };
    await helm("install", "app", await chart({ ...files, "templates/c.yaml": crd("Kept", keep) }));
    await add("Moved", "Gone");
    const next = await chart({ "crds/a.yaml": crd("Moved", keep), "crds/c.yaml": crd("Kept") });
    const piped = await output(next);
    expect(await command(["apply", "-"], piped)).toMatchObject({
      code: 1,
      stdout: expect.stringMatching(
        /^loss +gones\S+ helm upgrade of release \S+\/app deletes it.*\(1 object\)\n1 loss/,
      ),
    });
    const backup = backupIn(await succeeds(command(["apply", "-", "--allow-data-loss"], piped)));
    expect((await readdir(resolve(folder, backup))).join()).toContain(`gones.${group}`);
    await helm("upgrade", "app", next);
    expect(await live()).toEqual(["kepts", "moveds"]);
  });

  test("are found when the chart drops all, after a failed upgrade, and not from a part of the chart", async (t) => {
    const { crd, chart, helm, add, output, check, folder, namespace, group } = await helmRelease(t);
    const files = { "templates/a.yaml": crd("Stay"), "templates/b.yaml": crd("Gone"), "templates/c.yaml": settings };
    const [old, bare] = [await chart(files), await chart({ "templates/c.yaml": settings })];
    await helm("install", "app", old);
    await add("Gone");
    const refused = { ...settings, metadata: { name: "Not A Name", annotations: { "helm.sh/hook": "pre-upgrade" } } };
    await expect(helm("upgrade", "app", await chart({ "templates/d.yaml": refused }))).rejects.toThrow(
      "UPGRADE FAILED",
    );
    await helm("install", "second", bare);
    const [all, one] = [await output(bare), await output(old, "--show-only=templates/a.yaml")];
    await writeFile(join(folder, "one.yaml"), one);
    const named = ["--release=app", "-n", namespace];
    expect(
      await Promise.all([
        check(all),
        check(await helm("template", "second", bare)),
        check(one),
        check(undefined, "one.yaml"),
        check(toYaml(crd("Stay")), ...named),
        check(one, "--release=apq", "-n", namespace),
        check("", ...named),
      ]),
    ).toEqual([
      [1, "gones loss 1", "stays warn 0"],
      [2, expect.stringContaining("no CustomResourceDefinition")],
      [0],
      [0],
      [1, "gones loss 1"],
      [2, expect.stringContaining("did you mean --release app")],
      [2, expect.stringContaining("no CustomResourceDefinition")],
    ]);
    await kubectl(["annotate", "crd", `gones.${group}`, `stays.${group}`, "helm.sh/resource-policy=keep"]);
    expect(await check(all)).toEqual([0]);
  });

  test("are judged with the release's values when the input is a chart's folder", async (t) => {
    const { crd, chart, helm, add, check } = await helmRelease(t);
    const behind = (kind) => `{{- if required "set it" .Values.crds }}\n${toYaml(crd(kind))}{{- end }}\n`;
    const old = await chart({ "templates/a.yaml": behind("Stay"), "templates/b.yaml": behind("Gone") });
    await helm("install", "app", old, "--set=crds=true");
    await add("Stay", "Gone");
    const next = await chart({ "templates/a.yaml": behind("Stay"), "values.yaml": { crds: false } });
    expect(await Promise.all([old, next, await chart({})].map((folder) => check(undefined, folder)))).toEqual([
      [0],
      [1, "gones loss 1"],
      [1, "gones loss 1", "stays loss 1"],
    ]);
  });

  test("are judged with the cluster's capabilities, and unverified where only CRDs are left", async (t) => {
    const { crd, chart, helm, add, output, check } = await helmRelease(t);
    const isNew = '(semverCompare ">=1.25-0" .Capabilities.KubeVersion.Version)';
    const hasKind = '(.Capabilities.APIVersions.Has "apiextensions.k8s.io/v1/CustomResourceDefinition")';
    const staying = { "templates/a.yaml": crd("Stay"), "templates/b.yaml": crd("Other") };
    const old = await chart({
      ...staying,
      "templates/c.yaml": `{{- if and ${isNew} ${hasKind} }}\n${toYaml(crd("Gone"))}{{- end }}\n`,
      "templates/d.yaml": crd("Empty"),
      "templates/e.yaml": settings,
    });
    await helm("install", "app", old);
    await add("Gone");
    const needy = await chart({ "crds/a.yaml": crd("Stay"), "templates/e.yaml": '{{ required "set it" .Values.a }}' });
    expect(
      await Promise.all([check(undefined, old), check(await output(await chart(staying))), check(undefined, needy)]),
    ).toEqual([[0], [3, "gones unverified"], [3, "stays warn 0", "gones unverified"]]);
  });

  test("include none that apply has just made for the release, which Helm takes as its own", async (t) => {
    const { crd, chart, helm, output, command, live } = await helmRelease(t);
    await helm("install", "app", await chart({ "templates/a.yaml": crd("Stay") }));
    const next = await chart({ "templates/a.yaml": crd("Stay"), "templates/b.yaml": crd("New") });
    await succeeds(command(["apply", "-"], await output(next)));
    await helm("upgrade", "app", next);
    expect(await live()).toEqual(["news", "stays"]);
  });

  test("are unverified where the record cannot be read, and none where Helm only rendered the chart", async (t) => {
    const { crd, chart, helm, output, check, namespace } = await helmRelease(t);
    const next = await chart({ "templates/a.yaml": crd("Stay") });
    const old = await chart({ "templates/a.yaml": crd("Stay"), "templates/b.yaml": crd("Gone") });
    const [before, after] = [await output(old), await output(next)];
    await kubectl(["apply", "--server-side", "-f", "-"], { input: before });
    expect(await check(after)).toEqual([0]);

    await helm("install", "app", old, "--take-ownership");
    const token = await newAccount(namespace, "reader", []);
    const resource = "customresourcedefinitions";
    await grant(
      undefined,
      "reader",
      [{ group: "apiextensions.k8s.io", resource, verbs: ["get", "list", "update"] }],
      namespace,
    );
    const asReader = `--kubeconfig=${await writeKubeconfig(t, access, { token })}`;
    expect([await check(after, asReader), await check(before, asReader)]).toEqual([[3, "gones unverified"], [0]]);
  });
});

describe.concurrent("keelson crd apply", () => {
  test("does not write a CRD that was rendered for another release, and prints the command that is right", async (t) => {
    const { crd, chart, helm, command, namespace, group } = await helmRelease(t);
    const key = "cert-manager.io/inject-ca-from";
    const folder = await chart({
      "templates/a.yaml": crd("Stay", { [key]: "{{ .Release.Namespace }}/{{ .Release.Name }}-cert" }),
    });
    await helm("install", "app", folder);
    const piped = await run(await program(packages.helm), ["template", folder]);
    const advice = expect.stringContaining(`helm template app CHART -n ${namespace}`);
    expect(await Promise.all([command(["apply", "-"], piped), command(["check", "-"], piped)])).toMatchObject([
      { code: 2, stderr: advice },
      { code: 3, stdout: advice },
    ]);
    const { metadata } = await admin.get(Crd, { name: `stays.${group}` });
    expect(metadata.annotations[key]).toBe(`${namespace}/app-cert`);
  });

  test("installs no CRD that a kustomization leaves out, and does not pass over one that is installed", async (t) => {
    const { crd, command, folder, live } = await helmRelease(t);
    const files = { "a.yaml": crd("Stay"), "b.yaml": crd("Spare"), "kustomization.yaml": { resources: ["a.yaml"] } };
    await writeFiles(folder, under("k", files));
    expect((await succeeds(command(["apply", "k"]))).stderr).toContain("Skipped spares.");
    expect(await live()).toEqual(["stays"]);
    await admin.create(Crd, crd("Spare"));
    expect(await command(["apply", "k"])).toMatchObject({ code: 3, stdout: expect.stringContaining("k/b.yaml") });
  });
});
