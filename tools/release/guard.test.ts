import { cp, mkdir, mkdtemp, readFile, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { describe, expect, test } from "vitest";
import manifest from "../../package.json" with { type: "json" };
import { inRepository } from "../common/paths.ts";
import { run } from "../common/shell.ts";
import { digestOf } from "../image/oci.ts";
import { lastRelease, releaseProblems } from "./guard.ts";

const { version } = manifest;
const crd = "charts/keelson-crds/files/patches/patches.generated.yaml";
const charts = ["keelson", "keelson-crds", "openfga", "redkey"].map((chart) => `charts/${chart}/Chart.yaml`);
const versioned = ["package.json", "package-lock.json", ...charts];

/** A repository with our versions and one of our CRDs, released as it stands. */
async function released(t) {
  const root = await mkdtemp(join(tmpdir(), "guard-"));
  t.onTestFinished(() => rm(root, { recursive: true }));
  const git = (...args) =>
    run("git", ["-c", "user.name=test", "-c", "user.email=test@example.com", ...args], { cwd: root });
  const write = async (path, text) => {
    await mkdir(dirname(join(root, path)), { recursive: true });
    await writeFile(join(root, path), text);
  };
  const edit = async (path, old, next) => write(path, (await readFile(join(root, path), "utf8")).replaceAll(old, next));
  for (const path of [...versioned, crd]) await cp(inRepository(path), join(root, path));
  await write("Dockerfile", `FROM base@${digestOf("base")}\n`);
  await write("src/main.ts", "1");
  await write("docs/a.generated.md", "a");
  for (const args of [["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "first"]]) await git(...args);
  await git("tag", "--no-sign", `v${version}`);
  return {
    root,
    git,
    write,
    edit,
    raise: (to) => Promise.all(versioned.map((path) => edit(path, version, to))),
    releaseProblems: (tag) => releaseProblems({ root, tag, generated: { "docs/a.generated.md": "a" } }),
  };
}

describe.concurrent("the release guard", () => {
  test("passes a change to docs and tests alone", async (t) => {
    const repository = await released(t);
    await repository.write("README.md", "new");
    await repository.write("src/main.test.ts", "new");
    expect(await repository.releaseProblems()).toEqual([]);
  });

  test.for(["src/main.ts", "src/new.ts", "charts/keelson/values.yaml"])(
    "wants a higher version once %s has changed",
    async (path, t) => {
      const repository = await released(t);
      await repository.write(path, "2");
      expect(await repository.releaseProblems()).toEqual([
        `${path} changed since v${version}, but version ${version} is not higher`,
      ]);
      await repository.raise("10.0.0");
      expect(await repository.releaseProblems()).toEqual([]);
    },
  );

  test("fails when a chart or the tag has another version", async (t) => {
    const repository = await released(t);
    await repository.raise("10.0.0");
    await repository.edit("charts/redkey/Chart.yaml", /^version: .*/gm, "version: 9.0.0");
    expect(await repository.releaseProblems("v10.0.1")).toEqual([
      "the tag is 10.0.1, but package.json has version 10.0.0",
      "the version of charts/redkey is 9.0.0, but package.json has version 10.0.0",
    ]);
  });

  test("refuses to tag a release whose base image is not pinned", async (t) => {
    const repository = await released(t);
    await repository.raise("10.0.0");
    await repository.write("Dockerfile", "FROM base:latest\n");
    expect(await repository.releaseProblems()).toEqual([]);
    expect(await repository.releaseProblems("v10.0.0")).toEqual([expect.stringContaining("base is not pinned")]);
  });

  test("fails on a stale generated file", async (t) => {
    const repository = await released(t);
    await repository.write("docs/a.generated.md", "old");
    expect(await repository.releaseProblems()).toEqual(["docs/a.generated.md is stale; run npm run generate"]);
  });

  test.for([
    ["suspend:", "paused:", "field-removed at spec.suspend"],
    ["type: boolean", "type: string", "type-changed at spec.suspend"],
  ])("fails when a CRD's %j becomes %j, whatever the version", async ([old, next, finding], t) => {
    const repository = await released(t);
    await repository.raise("10.0.0");
    await repository.edit(crd, old, next);
    expect(await repository.releaseProblems()).toContainEqual(expect.stringContaining(finding));
  });

  test("the last release is the highest by number, and never the tag being released", async (t) => {
    const { root, git } = await released(t);
    for (const tag of ["v9.0.0", "v10.0.0-rc.1", "v10.0.0", "nightly"]) await git("tag", "--no-sign", tag);
    expect([await lastRelease(root), await lastRelease(root, "v10.0.0")]).toEqual(["v10.0.0", "v10.0.0-rc.1"]);
  });
});
