/** `keelson plan` as a command: its inputs, outputs and exit codes. */
import { mkdir, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { describe, expect, test } from "vitest";
import { attempt, run } from "../../../tools/common/shell.ts";
import { packages } from "../../../tools/pinned-programs/catalog.ts";
import { program } from "../../../tools/pinned-programs/install.ts";
import { adminToken, scratchFolder, writeKubeconfig } from "../../support/cluster/cluster.ts";
import { keelson } from "../../support/common/processes.ts";
import { PlanFixture } from "../../support/plan/fixture.ts";
import { asYaml, object } from "../../support/plan/manifests.ts";
import { newProxy } from "../../support/runtime/runtime.ts";

const limits = (name, cpu = "1") =>
  object("v1", "LimitRange", name, { spec: { limits: [{ type: "Pod", max: { cpu } }] } });

async function project(t, files) {
  const [f, cwd] = [await PlanFixture.create(t), await scratchFolder(t)];
  const save = async (all) => {
    for (const [name, content] of Object.entries(all)) {
      await mkdir(dirname(join(cwd, name)), { recursive: true });
      await writeFile(join(cwd, name), typeof content === "string" ? content : asYaml(content));
    }
  };
  await save(files);
  // The command would otherwise see the Patches and Operators of other tests.
  const proxy = await newProxy(t);
  proxy.rule = ({ path }) => (/\/(patches|operators)$/.test(path) ? { status: 404 } : undefined);
  const env = {
    KUBECONFIG: await writeKubeconfig(t, proxy.access, { token: await adminToken() }),
    PATH: `${dirname(await program(packages.kubectl))}:${process.env.PATH}`,
  };
  const plan = (args, input = "") =>
    attempt(keelson[0], [keelson[1], "plan", "-n", f.namespace, ...args], { cwd, env, input });
  return { f, cwd, save, plan };
}

describe.concurrent("the command keelson plan", () => {
  test("it reads subfolders and kustomizations, and takes its base from git", async (t) => {
    const { f, cwd, save, plan } = await project(t, {
      "all/deep/one.yaml": [limits("one"), limits("two")],
      "all/base/kustomization.yaml": "resources: [three.yaml]\n",
      "all/base/three.yaml": [limits("three")],
      "all/prod/kustomization.yaml": "resources: [../base]\nnamePrefix: prod-\n",
      "all/values.yaml": "replicas: 3\n",
    });
    for (const args of [
      ["init"],
      ["add", "."],
      ["-c", "user.name=t", "-c", "user.email=t@example.com", "commit", "-m", "first"],
    ])
      await run("git", args, { cwd });
    await f.apply([limits("one"), limits("two")]);
    await save({ "all/deep/one.yaml": [limits("one")] });

    const { code, stdout } = await plan(["-f", "all", "--base", "git:HEAD:all"]);

    expect([code, stdout.replaceAll(f.namespace, "shop")]).toEqual([
      0,
      `attention   LimitRange shop/two is deleted as its manifest is gone (git:HEAD:all/deep/one.yaml:3)
change      LimitRange shop/prod-three is created (all/prod (built):1)

Safe: 1 to create, 1 to delete, 1 unchanged
`,
    ]);
    expect(JSON.parse((await plan(["-k", "all/base", "-o=json"])).stdout)).toMatchObject({
      verdict: "Safe",
      changes: [{ severity: "Change", reason: "Created", object: { kind: "LimitRange", name: "three" } }],
    });
  });

  test("it exits 1 for a refusal and 3 for what it cannot check", async (t) => {
    const { plan } = await project(t, {
      "bad.yaml": [limits("bad", "much")],
      "sops.yaml": [{ ...limits("sops"), sops: {} }],
    });

    expect(await plan(["-f", "bad.yaml", "-o=markdown"])).toMatchObject({
      code: 1,
      stdout: expect.stringMatching(/^\*\*Keelson plan: Unsafe/),
    });
    expect(await plan(["-f", "sops.yaml"])).toMatchObject({ code: 3, stdout: expect.stringContaining("SOPS") });
  });

  test.for([
    [[], "give the manifests with -f or -k"],
    [["-f", "-", "--base", "one.yaml"], "standard input is empty; did the command that writes it fail?"],
    [["-f", "chart"], "chart is a Helm chart"],
    [["-k", "one.yaml", "-f", "built"], "one.yaml is no kustomization"],
    [["-f", "one.yaml", "-f", "other.yaml"], "differs from the one at one.yaml:1"],
    [["-f", "nameless.yaml"], "nameless.yaml:1: the Secret needs a metadata.name"],
    [["-f", "one.yaml", "--release", "typo"], "there is no Helm release"],
  ])("with %j it exits 2, and prints no plan", async ([args, message], t) => {
    const { plan } = await project(t, {
      "one.yaml": [limits("one")],
      "other.yaml": [limits("one", "2")],
      "nameless.yaml": [{ apiVersion: "v1", kind: "Secret" }],
      "chart/Chart.yaml": "name: chart\n",
      "built/kustomization.yaml": "resources: [two.yaml]\n",
      "built/two.yaml": [limits("two")],
    });

    expect(await plan(args)).toMatchObject({ code: 2, stdout: "", stderr: expect.stringContaining(message) });
  });
});
