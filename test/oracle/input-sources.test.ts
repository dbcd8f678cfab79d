/** The built CLI on kustomizations, charts, unrelated files, git and URLs, with real kubectl, Helm and git. */

import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { readFile, symlink } from "node:fs/promises";
import { createServer as createPlainServer } from "node:http";
import { createServer } from "node:https";
import { connect } from "node:net";
import { tmpdir } from "node:os";
import { delimiter, dirname, join } from "node:path";
import { gzipSync } from "node:zlib";
import { afterAll, describe, expect, test } from "vitest";
import { download } from "../../src/cli/input/url.ts";
import { maxFileBytes } from "../../src/formats/file-limits.ts";
import { toYaml } from "../../src/formats/yaml/to-yaml.ts";
import { crdWith, text, version } from "../../src/modules/crds/api/crd.test-support.ts";
import { issueAuthority, issueLeaf } from "../../src/runtime/certificates/issue.ts";
import { inRepository } from "../../tools/common/paths.ts";
import { attempt, run } from "../../tools/common/shell.ts";
import { packages } from "../../tools/pinned-programs/catalog.ts";
import { program } from "../../tools/pinned-programs/install.ts";
import { chartOf, under, writeFiles } from "../support/common/folders.ts";

const scratch = mkdtempSync(join(tmpdir(), "keelson-inputs-"));
afterAll(() => rmSync(scratch, { recursive: true }));
const [helm, kubectl] = [await program(packages.helm), await program(packages.kubectl)];
const PATH = [dirname(helm), dirname(kubectl), process.env.PATH].join(delimiter);

const [wide, narrow] = [{ a: text, b: text }, { a: text }].map((fields) => crdWith([version("v1", fields)]));
const folderWith = (files) => writeFiles(mkdtempSync(join(scratch, "case-")), { "old.yaml": wide, ...files });
const keelson = (cwd, command, env = {}) =>
  attempt(process.execPath, [inRepository("dist/main.js"), ...command.split(" ")], { cwd, env: { PATH, ...env } });
const diff = async (files, next, env?) => keelson(await folderWith(files), `crd diff old.yaml ${next}`, env);
const losesB = { code: 1, stdout: expect.stringMatching(/^loss .* spec\.b: .*\[field-removed\]\n.*\n1 loss\n$/) };
const refused = (message) => ({ code: 2, stdout: "", stderr: expect.stringContaining(message) });

async function commit(cwd) {
  for (const args of [["init"], ["add", "."], ["commit", "-m", "all"]])
    await run("git", ["-c", "user.name=test", "-c", "user.email=test@example.com", ...args], { cwd });
}

const unchanged = { code: 0, stdout: expect.stringMatching(/^No changes/) };
const gadgets = crdWith([version("v1", {})], { names: { kind: "Gadget", plural: "gadgets" } });
const dropB = [{ op: "remove", path: "/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/b" }];
const patchOf = (path) => ({ patches: [{ path, target: { kind: wide.kind } }] });
const overlay = (resources, more = {}) => ({
  "kustomization.yaml": { resources, ...patchOf("drop.yaml"), ...more },
  "drop.yaml": dropB,
});
const partial = { apiVersion: wide.apiVersion, kind: wide.kind, metadata: { ...wide.metadata, labels: { a: "b" } } };
const kubebuilder = {
  "config/crd/bases/widget.yaml": wide,
  "config/crd/patches/label.yaml": partial,
  "config/crd/kustomization.yaml": { resources: ["bases/widget.yaml"], patches: [{ path: "patches/label.yaml" }] },
  "config/default/kustomization.yml": { resources: ["../crd"], components: ["../drop"], patches: [] },
  "config/drop/Kustomization": { kind: "Component", ...patchOf("drop.yaml") },
  "config/drop/drop.yaml": dropB,
  "config/unused/kustomization.yaml": { kind: "Component", patches: [{ path: "label.yaml" }] },
  "config/unused/label.yaml": partial,
};

describe.concurrent("a kustomization", () => {
  test.for(["config/default", "config/default/kustomization.yml", "config"])("is built from %s", async (input) => {
    expect(await diff(kubebuilder, input)).toMatchObject(losesB);
  });

  test("is built under git with its siblings, from any folder, and leaves the work tree alone", async () => {
    const cwd = await folderWith(kubebuilder);
    await commit(cwd);
    rmSync(join(cwd, "config/drop"), { recursive: true });
    const before = await run("git", ["status", "--short"], { cwd });
    expect(await keelson(cwd, "crd diff config/crd git:HEAD:config/default")).toMatchObject(losesB);
    expect(await keelson(join(cwd, "config"), "crd diff git:HEAD:./crd git:HEAD:config/")).toMatchObject(losesB);
    expect(await run("git", ["status", "--short"], { cwd })).toBe(before);
  });

  test("is refused where overlays disagree, where it does not build, and with no program to build it", async () => {
    const other = { "config/other/kustomization.yaml": { resources: ["../crd"] } };
    expect(await diff({ ...kubebuilder, ...other }, "config")).toMatchObject(refused("differs from the one at"));
    expect(await diff({ "k/kustomization.yaml": { resources: ["gone.yaml"] } }, "k")).toMatchObject(
      refused("gone.yaml"),
    );
    expect(await diff(kubebuilder, "config", { PATH: scratch })).toMatchObject(
      refused("neither kustomize nor kubectl"),
    );
  });

  test("that does not build shows no value of a Secret", async () => {
    const broken = [{ name: "db", literals: ["password=hunter2", "oops"] }];
    const result = await diff({ "k/kustomization.yaml": { secretGenerator: broken } }, "k");
    expect(result).toMatchObject(refused("cannot build the kustomization in k"));
    expect(result.stderr).not.toContain("hunter2");
  });

  const listing = { "k/g.yaml": gadgets, "k/kustomization.yaml": { resources: ["g.yaml"] } };

  test.for([
    ["a file", { "k/crds/w.yaml": narrow }],
    ["a kustomization", { "k/crds/w.yaml": wide, ...under("k/crds", overlay(["w.yaml"])) }],
    ["a chart", under("k/app", chartOf("app", { "crds/w.yaml": narrow }))],
  ])("does not hide the CRD of %s beneath it that it leaves out", async ([, files]) => {
    const cwd = await folderWith({ ...listing, ...files, ...under("old", { ...listing, "k/w.yaml": wide }) });
    expect(await keelson(cwd, "crd diff old/k k")).toMatchObject(losesB);
  });

  test("overrules the patches, copies and overlays beneath it", async () => {
    const files = {
      "k/kustomization.yaml": { resources: ["base"] },
      "k/base/kustomization.yaml": { resources: ["w.yaml"] },
      "k/base/w.yaml": wide,
      "k/patches/gadgets.yaml": { ...gadgets, spec: { conversion: { strategy: "None" } } },
      "k/earlier/w.yaml": narrow,
      ...under("k/test", overlay(["../base"])),
    };
    expect(await diff(files, "k")).toMatchObject(unchanged);
  });

  test("that stops listing a CRD removes it, though the file stays", async () => {
    const stdout = expect.stringMatching(/^loss +widgets.*\[crd-removed\]/m);
    expect(await diff({ ...listing, "k/w.yaml": wide }, "k")).toMatchObject({ code: 1, stdout });
  });

  const secretGenerator = [{ name: "db", envs: [".env"] }];

  test("that does not build is skipped within a folder if it can change no CRD", async () => {
    const result = await diff(
      {
        ...kubebuilder,
        "config/samples/kustomization.yaml": "resources:\n",
        "config/manifests/kustomization.yaml": { resources: ["bases/a.clusterserviceversion.yaml", "../default"] },
        "config/app/kustomization.yaml": { namespace: "shop", secretGenerator },
      },
      "config",
    );
    expect(result).toMatchObject(losesB);
    expect(result.stderr.match(/^Skipped config\/\w+/gm)).toHaveLength(3);
  });

  test.for([
    ["patches a CRD", overlay(["../crd"], { secretGenerator })],
    ["moves a CRD's webhook", { "kustomization.yaml": { resources: ["../default"], namespace: "a", secretGenerator } }],
    ["has a CRD of its own", { "kustomization.yaml": { resources: ["g.yaml"], secretGenerator }, "g.yaml": gadgets }],
    ["lacks a base", { "kustomization.yaml": { resources: ["../vendor"] } }],
    ["lacks a file of CRDs", { "kustomization.yaml": { resources: ["crds.yaml"] } }],
    ["has a chart", { "kustomization.yaml": { helmCharts: [{ name: "a" }] } }],
  ])("that does not build fails its folder if it %s", async ([, files]) => {
    expect(await diff({ ...kubebuilder, ...under("config/app", files) }, "config")).toMatchObject(
      refused("cannot build the kustomization in config/app"),
    );
  });

  test("is not an object of Flux in a file of that name", async () => {
    const flux = { apiVersion: "kustomize.toolkit.fluxcd.io/v1", kind: "Kustomization", metadata: { name: "a" } };
    expect(await diff({ "k/kustomization.yaml": flux, "k/w.yaml": narrow }, "k")).toMatchObject(losesB);
  });
});

describe.concurrent("a chart", () => {
  const behindValue = (value, object) => `{{- if .Values.${value} }}\n${toYaml(object)}{{- end }}\n`;
  const map = { apiVersion: "v1", kind: "ConfigMap", metadata: { name: "settings" } };
  const chart = chartOf("app", {
    "templates/map.yaml": behindValue("on", map),
    ...under("charts/sub", chartOf("sub", { "crds/widget.yaml": narrow })),
  });

  test("is rendered with its subcharts, from within a folder, from an archive, and under git through a link", async () => {
    const library = chartOf("common", {}, { type: "library" });
    const cwd = await folderWith({
      ...under("all/app", chart),
      ...under("all/common", library),
      ...under("link", chartOf("link", {})),
    });
    await symlink("../all/app/charts/sub/crds", join(cwd, "link/crds"));
    await run(helm, ["package", "all/app"], { cwd });
    await commit(cwd);
    for (const input of ["all", "git:HEAD:app-1.0.0.tgz", "git:HEAD:link"])
      expect(await keelson(cwd, `crd diff old.yaml ${input}`), input).toMatchObject(losesB);
  });

  test("is not called unchanged while its default values leave a CRD out", async () => {
    const files = chartOf("app", { "crds/w.yaml": wide, "templates/g.yaml": behindValue("on", gadgets) });
    expect(await diff(under("app", files), "app")).toMatchObject({
      code: 3,
      stdout: expect.stringContaining("app/templates/g.yaml: has a CRD that the chart's default values leave out"),
    });
  });

  const needsValue = { "templates/a.yaml": '{{ required "set host" .Values.host }}' };

  test("that lacks a value gives the crds/ of its enabled subcharts, packed or not", async () => {
    const dependencies = ["sub", "off"].map((name) => ({ name, version: "1.0.0", condition: `${name}.enabled` }));
    const cwd = await folderWith({
      ...under("app", chartOf("app", { ...needsValue, "values.yaml": { off: { enabled: false } } }, { dependencies })),
      ...under("app/charts/off", chartOf("off", { "crds/g.yaml": gadgets })),
      ...under("sub", chartOf("sub", { ...needsValue, "crds/w.yaml": narrow })),
    });
    await run(helm, ["package", "sub", "--destination=app/charts"], { cwd });
    await run(helm, ["package", "app"], { cwd });
    for (const input of ["app", "app-1.0.0.tgz"]) {
      const { findings } = JSON.parse((await keelson(cwd, `crd diff old.yaml ${input} -o=json`)).stdout);
      expect(findings, input).toMatchObject([{ rule: "field-removed", path: "spec.b" }]);
    }
  });

  test.for([
    ["a template", { "templates/g.yaml": gadgets }],
    ["a file that a template may read", { "files/g.yaml": gadgets }],
    ["crds/, which a template reads", { "templates/g.yaml": '{{ .Files.Get "crds/w.yaml" }}' }],
  ])("that lacks a value fails its folder if it has a CRD in %s", async ([, files]) => {
    const app = chartOf("app", { ...needsValue, "crds/w.yaml": wide, ...files });
    expect(await diff(under("all/app", app), "all")).toMatchObject(refused("set host"));
  });

  test("with no CRD is skipped within a folder if it lacks a value, and unverified if it lacks a dependency", async () => {
    const files = { "all/w.yaml": wide, ...under("all/app", chartOf("app", needsValue)) };
    expect(await diff(files, "all")).toMatchObject({ ...unchanged, stderr: expect.stringContaining("all/app") });
    const shop = chartOf("shop", {}, { dependencies: [{ name: "db", version: "1.0.0" }] });
    expect(await diff({ ...files, ...under("all/shop", shop) }, "all")).toMatchObject({
      code: 3,
      stdout: expect.stringMatching(/all\/shop: .*helm dependency/),
    });
  });

  test.for([
    ["a value", chartOf("app", needsValue), {}, "set host"],
    ["a dependency", chartOf("app", {}, { dependencies: [{ name: "db", version: "1.0.0" }] }), {}, "helm dependency"],
    ["helm", chart, { PATH: scratch }, "helm is not on the PATH"],
  ])("says so when it lacks %s", async ([, files, env, message]) => {
    expect(await diff(under("app", files), "app", env)).toMatchObject(refused(message));
  });

  test.for([
    ["no policy", narrow.metadata, 1],
    ["the policy keep", { ...narrow.metadata, annotations: { "helm.sh/resource-policy": "keep" } }, 0],
  ])("that moves a CRD with %s to crds/ is judged by that policy", async ([, metadata, code]) => {
    const cwd = await folderWith({
      ...under("before", chartOf("app", { "templates/w.yaml": { ...narrow, metadata } })),
      ...under("after", chartOf("app", { "crds/w.yaml": narrow })),
    });
    const stdout = expect.stringMatching(
      code === 0 ? /^No changes/ : /moves from templates\/ to crds\/.*\[crd-removed\]/,
    );
    expect(await keelson(cwd, "crd diff before after")).toMatchObject({ code, stdout });
  });
});

describe.concurrent("a folder", () => {
  const unrelated = {
    "f/values.yaml": "a: 1\na: 2\ncontroller:\n  kind: Deployment\n  apiVersion: apps/v1\npod:\n  metadata: {}\n",
    "f/flow.yaml": "a: 1\na: 2\ncontroller: {kind: Deployment, apiVersion: apps/v1}\n",
    "f/package.json": '{"name": "a"}',
    "f/list.yaml": "- a\n",
    "f/latin1.yaml": Buffer.from("name: Jos\xe9\n", "latin1"),
  };

  test("may hold unrelated files, unless one is named", async () => {
    expect(await diff({ ...unrelated, "f/W.YAML": narrow }, "f")).toMatchObject(losesB);
    expect(await diff(unrelated, "f/values.yaml")).toMatchObject(refused("duplicate key"));
  });

  test("may hold an unrendered template of another kind than a CRD", async () => {
    const files = { "f/w.yaml": narrow, "f/t.yaml": "apiVersion: v1\nkind: Service\nmetadata:\n  name: {{ name }}\n" };
    expect(await diff(files, "f")).toMatchObject({ ...losesB, stderr: expect.stringContaining("f/t.yaml:4:10") });
    expect(await keelson(await folderWith(files), "migration render -f f")).toMatchObject(
      refused("unrendered template"),
    );
  });

  test.for([
    ["an unrendered template", toYaml(narrow).replace("type: string", "type: {{ type }}")],
    ["a repeated key", `${toYaml(narrow)}spec: {}\n`],
    ["a list that is cut", "- apiVersion: apiextensions.k8s.io/v1\n  metadata:\n    name: a\n  kind: 'Custom"],
    ["cut JSON", JSON.stringify(narrow).slice(0, 30)],
    ["UTF-16 with no mark", Buffer.from(toYaml(narrow), "utf16le")],
    ["a misspelt kind", toYaml(narrow).replace(/^kind:/m, "Kind:")],
    ["a pointer to Git LFS", "version https://git-lfs.github.com/spec/v1\nsize 1\n"],
  ])("fails on a CRD with %s", async ([, content]) => {
    expect(await diff({ "f/a.yaml": wide, "f/b.yaml": content }, "f")).toMatchObject(refused("f/b.yaml"));
  });

  test("is read in the same way by -f", async () => {
    const cwd = await folderWith(unrelated);
    const rendered = await run(helm, ["template", "notes", inRepository("examples/notes/chart")]);
    await writeFiles(cwd, {
      "f/app.yaml": rendered,
      "k/app.yaml": rendered,
      "k/kustomization.yaml": { resources: ["app.yaml"], namespace: "built" },
    });
    expect(await keelson(cwd, "migration render -f f")).toMatchObject({ code: 0 });
    for (const input of ["k", "k/app.yaml -f k/kustomization.yaml"])
      expect((await keelson(cwd, `migration render -f ${input}`)).stdout).toMatch(/^kind: Job\n.*namespace: built/ms);
  });

  test("with a kustomization keeps the pipeline tests beside it", async () => {
    const example = (name) => readFileSync(inRepository(`examples/config-deployment/${name}`), "utf8");
    const cwd = await folderWith({
      "k/operator.yaml": example("operator.yaml"),
      "k/test.yaml": example("test.yaml"),
      "k/crd.yaml": example("crd.yaml"),
      "k/kustomization.yaml": { resources: ["operator.yaml", "crd.yaml"] },
    });
    expect(await keelson(cwd, "pipeline test k")).toMatchObject({ code: 0, stdout: expect.stringMatching(/^ok /) });
  });
});

describe.concurrent("a URL", async () => {
  const validity = { nowMs: Date.now(), lifetimeMs: 3_600_000 };
  const authority = await issueAuthority("test", validity);
  const leaf = await issueLeaf(authority, { hosts: ["127.0.0.1", "crds.test"] }, validity);
  const cwd = await folderWith({
    "ca.pem": authority.cert,
    ...under("app", chartOf("app", { "crds/w.yaml": narrow })),
  });
  await run(helm, ["package", "app"], { cwd });
  const login = `Basic ${btoa("me:hunter2")}`;
  let calls = 0;
  const answer = async ({ url, headers }, response) => {
    const redirect = (location) => response.writeHead(302, { location }).end();
    const routes = {
      "/w.yaml": () => response.writeHead(200, { "content-encoding": "gzip" }).end(gzipSync(toYaml(narrow))),
      "/app.tgz": async () => response.end(await readFile(join(cwd, "app-1.0.0.tgz"))),
      "/private": () =>
        headers.authorization === login ? redirect(`${otherServer}/public`) : response.writeHead(401).end(),
      "/public": () => (headers.authorization ? response.writeHead(400).end() : redirect("/w.yaml")),
      "/busy": () => (calls++ === 0 ? response.writeHead(503).end() : redirect("/w.yaml")),
      "/loop": () => redirect("/loop"),
      "/insecure": () => redirect(`${plain}/w.yaml`),
      "/page": () => response.end("<!DOCTYPE html><title>Sign in</title>"),
      "/cut": () => response.writeHead(200, { "content-length": 9999 }).write("a: 1\n", () => response.destroy()),
      "/silent": () => response.write("a: 1\n"),
      "/huge": () => {
        const piece = gzipSync(Buffer.alloc(2 ** 20));
        const pieces = Array(maxFileBytes / 2 ** 20 + 1).fill(piece);
        response.writeHead(200, { "content-encoding": "gzip" }).end(Buffer.concat(pieces));
      },
    };
    await (routes[url.split("?")[0]] ?? (() => response.writeHead(404).end()))();
  };
  const listen = async (server, scheme) => {
    await once(server.listen(0, "127.0.0.1"), "listening");
    afterAll(() => server.close().closeAllConnections());
    return `${scheme}://127.0.0.1:${server.address().port}`;
  };
  const secure = await listen(createServer(leaf, answer), "https");
  const otherServer = await listen(createServer(leaf, answer), "https");
  const plain = await listen(createPlainServer(answer), "http");
  const proxy = await listen(
    createPlainServer().on("connect", (_, socket) => {
      const onward = connect(Number(new URL(secure).port), "127.0.0.1");
      socket.write("HTTP/1.1 200 OK\r\n\r\n");
      for (const one of [socket, onward]) one.on("error", () => undefined);
      socket.pipe(onward).pipe(socket);
    }),
    "http",
  );
  const asUser = secure.replace("//", "//me:hunter2@");
  const read = (url, env = {}) => keelson(cwd, `crd diff old.yaml ${url}`, { SSL_CERT_FILE: "ca.pem", ...env });

  test.for([
    ["over http", `${plain}/w.yaml`, {}],
    ["as a chart", `${secure}/app.tgz?v=1`, { SSL_CERT_FILE: "", NODE_EXTRA_CA_CERTS: "ca.pem" }],
    ["with a password that no other server gets", `${asUser}/private`, {}],
    ["again after a server's error", `${secure}/busy`, {}],
    ["through a proxy", "https://crds.test/w.yaml", { HTTPS_PROXY: proxy, NO_PROXY: "", no_proxy: "" }],
  ])("is read %s", async ([, url, env]) => {
    expect(await read(url, env)).toMatchObject(losesB);
  });

  test.for([
    ["/missing", {}, "HTTP 404"],
    ["/loop", {}, "more than 10 times"],
    ["/insecure", {}, "redirects from https: to http:"],
    ["/page", {}, "is a web page"],
    ["/cut", {}, "cannot read"],
    ["/w.yaml", { SSL_CERT_FILE: "" }, "certificate"],
  ])("%s is refused, and its credentials are not shown", async ([path, env, message]) => {
    const result = await read(`${asUser}${path}?token=hunter2`, env);
    expect(result).toMatchObject(refused(message));
    expect(result.stderr).toContain(`${secure}${path}`);
    expect(result.stderr).not.toContain("hunter2");
  });

  test("is given up when it stalls, or unpacks to more than a file may hold", async () => {
    await expect(download(new URL(`${plain}/silent`), "it", 100)).rejects.toThrow("no answer in 0.1 s");
    await expect(download(new URL(`${plain}/huge`), "it")).rejects.toThrow("larger than 256 MiB");
  });
});
