/** A whole release, to a registry on loopback. */
import { cp, mkdir, mkdtemp, readdir, readFile, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { delimiter, dirname, join } from "node:path";
import { afterAll, expect, test } from "vitest";
import { parse, parseAllDocuments } from "yaml";
import manifest from "../../../package.json" with { type: "json" };
import { inRepository } from "../../../tools/common/paths.ts";
import { attempt, run } from "../../../tools/common/shell.ts";
import { until } from "../../../tools/common/wait.ts";
import { writeArchive } from "../../../tools/image/archive.ts";
import { architectures } from "../../../tools/image/multi-arch.ts";
import { packages } from "../../../tools/pinned-programs/catalog.ts";
import { program } from "../../../tools/pinned-programs/install.ts";
import { parseReference } from "../../../tools/release/image-reference.ts";
import { olmValues } from "../../../tools/release/olm.ts";
import { render } from "../../../tools/release/render.ts";
import { LoggingProcess } from "../../support/common/processes.ts";

const { version } = manifest;
const scratch = await mkdtemp(join(tmpdir(), "release-"));
const cranePath = await program(packages.crane);
const crane = (...args) => run(cranePath, args, { cwd: scratch });
const server = new LoggingProcess([cranePath, "registry", "serve", "--address=127.0.0.1:0"]);
afterAll(() => Promise.all([server.kill(), rm(scratch, { recursive: true })]));
const host = `127.0.0.1:${await until("the registry", () => /port (\d+)/.exec(server.stderr)?.[1])}`;
const [base, image, output] = [`${host}/base:1`, `${host}/team/keelson:${version}`, join(scratch, "release")];
const tool = (path, ...args) =>
  attempt(process.execPath, ["--import=tsx", `tools/${path}`, ...args], { cwd: inRepository(".") });
const publish = () =>
  tool(
    "release/publish.ts",
    `--registry=${host}/team`,
    `--base=${base}`,
    `--redis-image=${base}`,
    `--output=${output}`,
  );
const read = (path) => readFile(join(output, path), "utf8");

// A base shaped like distroless, with a note of its architecture in place of Node.js.
for (const architecture of architectures) {
  const name = `${host}/base:${architecture}`;
  const files = [{ path: "/nodejs/bin/node", text: architecture }];
  await writeArchive([{ name, files, entrypoint: ["/nodejs/bin/node"] }], join(scratch, "base.tar"));
  await crane("push", "base.tar", name);
  await crane("mutate", name, `--set-platform=linux/${architecture}`);
}
await crane("index", "append", "-t", base, ...architectures.map((one) => `--manifest=${host}/base:${one}`));
const first = await publish();
if (first.code !== 0) throw new Error(first.stderr);
const [operator, redis] = (await read("images.txt")).trim().split("\n");

async function unpack(architecture) {
  const root = join(scratch, architecture);
  await mkdir(root, { recursive: true });
  await crane("export", `--platform=linux/${architecture}`, image, "files.tar");
  await run("tar", ["-xf", "../files.tar"], { cwd: root });
  return { root, config: JSON.parse(await crane("config", `--platform=linux/${architecture}`, image)).config };
}

test.for(architectures)("the image for %s is valid, stands on its own base, and its bundle runs", async (one) => {
  const { root, config } = await unpack(one);
  const [node, ...args] = config.Entrypoint;

  expect(await crane("validate", `--platform=linux/${one}`, `--remote=${image}`)).toContain("PASS");
  expect([await readFile(join(root, node), "utf8"), config.User]).toEqual([one, "65532:65532"]);
  const main = [...args.slice(0, -1), join(root, args.at(-1))];
  expect(await run(await program(packages.node24), [...main, "--version"])).toBe(`${version}\n`);
});

test("building again gives the published digest, and a platform that the base lacks is named", async () => {
  const build = (...args) => tool("image/main.ts", `--image=${image}`, `--output=${join(scratch, "again")}`, ...args);

  expect((await build(`--base=${base}`, "--platform=all")).stdout).toContain(operator.split("@")[1]);
  expect((await build(`--base=${host}/base:amd64`, "--platform=linux/s390x")).stderr).toContain("no linux/s390x");
});

test("a published version is never overwritten", async () => {
  const published = await read("published.txt");
  expect(await publish()).toMatchObject({ code: 1, stderr: expect.stringContaining("is published already") });
  expect(await read("published.txt")).toBe(published);
  expect(await run("sha256sum", ["--check", "SHA256SUMS"], { cwd: output })).toContain("install.yaml: OK");
});

test("a folder that holds more than a release is left as it is", async () => {
  const folder = join(scratch, "deploy");
  for (const name of ["install.yaml", "mine.yaml"]) await cp(join(output, "crds.yaml"), join(folder, name));

  expect((await tool("release/package.ts", `--output=${folder}`)).stderr).toContain("holds mine.yaml");
  expect(await readdir(folder)).toEqual(["install.yaml", "mine.yaml"]);
});

test("syft reads the SBOM, which has the packages of the bundle and no others", async () => {
  const args = ["convert", join(output, "keelson.cdx.json"), "-o=syft-json"];
  const text = await run(await program(packages.syft), args, { env: { SYFT_CHECK_FOR_APP_UPDATE: "false" } });
  const found = JSON.parse(text).artifacts.map(({ purl }) => purl);

  for (const name of ["yaml", "zod", "redis-parser"])
    expect(found).toContain(`pkg:npm/${name}@${manifest.devDependencies[name]}`);
  expect(found.join()).not.toMatch(/vitest|esbuild/);
});

test("the pushed chart, install.yaml and the OLM files name the given images by digest, and no default", async () => {
  const args = ["template", `oci://${host}/team/charts/keelson`, "--plain-http", "--set=redkey.enabled=true"];
  const texts = [
    await run(await program(packages.helm), [...args, `--version=${version}`]),
    await read("operator.yaml"),
    await read(`olm/bundle/manifests/keelson.v${version}.clusterserviceversion.yaml`),
    await read("olm/catalog/keelson/catalog.yaml"),
  ];

  expect([operator, redis]).toEqual([
    `${host}/team/keelson@${(await crane("digest", image)).trim()}`,
    expect.stringContaining("@sha256:"),
  ]);
  for (const text of texts) {
    for (const reference of [operator, redis]) expect(text).toContain(reference);
    expect(text).not.toMatch(/localhost\/keelson|redis:8|valkey\/valkey/);
  }
  expect(await read("install.yaml")).toContain(operator);
  expect(texts[3]).toContain((await crane("digest", `${host}/team/keelson-bundle:${version}`)).trim());
});

test("the bundle has the charts' CRDs, and with its policies gives each account the chart's RBAC rules", async () => {
  const names = await readdir(join(output, "olm/bundle/manifests"));
  const bundle = await Promise.all(names.map(async (name) => parse(await read(`olm/bundle/manifests/${name}`))));
  const policies = parseAllDocuments(await read("olm/policies.yaml")).map((document) => document.toJS());
  const ofKind = (objects, wanted) => objects.filter(({ kind }) => kind === wanted);
  const grants = (scope, account, rules = ["aggregated"]) =>
    rules.map((rule) => `${scope} ${account} ${JSON.stringify(rule)}`);
  const bound = (objects) =>
    objects.flatMap(({ roleRef, subjects = [] }) =>
      subjects.flatMap(({ name }) => {
        const role = ofKind(objects, roleRef.kind).find(({ metadata }) => metadata.name === roleRef.name);
        return grants(roleRef.kind, name, role.rules);
      }),
    );
  const { permissions, clusterPermissions } = ofKind(bundle, "ClusterServiceVersion")[0].spec.install.spec;
  const declared = Object.entries({ Role: permissions, ClusterRole: clusterPermissions }).flatMap(([scope, all]) =>
    all.flatMap(({ serviceAccountName, rules }) => grants(scope, serviceAccountName, rules)),
  );
  const images = { operator: parseReference(operator, ""), redis: parseReference(redis, "") };

  expect(declared.length).toBeGreaterThan(30);
  expect([...declared, ...bound(policies)].sort()).toEqual(bound(await render("keelson", olmValues(images))).sort());
  expect(JSON.stringify(permissions)).not.toContain("secrets");
  expect(ofKind(policies, "ValidatingAdmissionPolicyBinding")).toHaveLength(2);
  expect(new Set(ofKind(bundle, "CustomResourceDefinition"))).toEqual(new Set(await render("keelson-crds", {})));
});

test("the Dockerfile's steps build the bundle from what it copies, and it starts that as our builder does", async () => {
  const text = await readFile(inRepository("Dockerfile"), "utf8");
  const cwd = join(scratch, "source");
  for (const [, step, rest] of text.split(/^FROM /m)[1].matchAll(/^(COPY|RUN) (.*)/gm)) {
    const words = rest.split(" ");
    if (step === "RUN") await run(words[0], words.slice(1), { cwd });
    else for (const path of words.slice(0, -1)) await cp(inRepository(path), join(cwd, path), { recursive: true });
  }

  expect(await run(process.execPath, ["dist/main.js", "manifests", "crds"], { cwd })).toContain("redkeys");
  expect(JSON.parse(/^ENTRYPOINT (.*)/m.exec(text)[1])).toEqual((await unpack("amd64")).config.Entrypoint);
});

test("the workflows pass actionlint and shellcheck, and pin each action by commit", async () => {
  const actionlint = await program(packages.actionlint);
  const env = { PATH: [dirname(actionlint), process.env.PATH].join(delimiter) };
  const all = await readdir(inRepository(".github"), { recursive: true });
  const files = all.filter((name) => name.endsWith(".yaml")).map((name) => inRepository(`.github/${name}`));
  files.push(inRepository("examples/gitops/plan-workflow.yaml"));
  const workflows = files.filter((path) => path.includes("workflow"));

  expect(await attempt(actionlint, workflows, { env, cwd: inRepository(".") })).toMatchObject({ code: 0, stdout: "" });
  const uses = (await Promise.all(files.map((path) => readFile(path, "utf8")))).join().match(/uses: \w\S+/g);
  expect(uses.filter((line) => !/@[0-9a-f]{40}$/.test(line))).toEqual([]);
});
