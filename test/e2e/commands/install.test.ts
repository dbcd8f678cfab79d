import { existsSync } from "node:fs";
import { cp, mkdir, mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, expect, test } from "vitest";
import manifest from "../../../package.json" with { type: "json" };
import { startLocalCluster } from "../../../tools/cluster/local.ts";
import { inRepository } from "../../../tools/common/paths.ts";
import { run } from "../../../tools/common/shell.ts";
import { LoggingProcess, onLoopback } from "../../support/common/processes.ts";

const scratch = await mkdtemp(join(tmpdir(), "install-"));
const cluster = await startLocalCluster("control-plane");
afterAll(() => Promise.all([cluster.stop(), rm(scratch, { recursive: true })]));
// As from a user's shell, not from within one of our npm scripts.
const env = {
  ...Object.fromEntries(
    Object.keys(process.env)
      .filter((name) => /^npm_(package|lifecycle|config_local_prefix)/.test(name))
      .map((name) => [name, undefined]),
  ),
  NODE_ENV: undefined,
};

const sources = {
  tarball: async () =>
    join(
      scratch,
      (await run("npm", ["pack", "--silent", "--pack-destination", scratch], { cwd: inRepository("."), env })).trim(),
    ),
  // A repository of the files as they are now, committed or not.
  "git URL": async () => {
    const copy = join(scratch, "repository");
    const files = (await run("git", ["ls-files", "-co", "--exclude-standard"], { cwd: inRepository(".") }))
      .trim()
      .split("\n");
    for (const file of files.filter((name) => existsSync(inRepository(name))))
      await cp(inRepository(file), join(copy, file));
    const git = (...args) =>
      run("git", ["-c", "user.name=test", "-c", "user.email=test@example.com", ...args], { cwd: copy });
    for (const args of [["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "snapshot"]]) await git(...args);
    return `git+file://${copy}`;
  },
};

test.for(Object.keys(sources))(
  "installed from a %s, keelson run and the typed library work outside the checkout",
  async (name, t) => {
    const project = join(scratch, name.replace(" ", "-"));
    await mkdir(project);
    await writeFile(join(project, "package.json"), "{}");
    await run("npm", ["install", await sources[name]()], { cwd: project, env });
    const bin = join(project, "node_modules/.bin");

    expect(await run(join(bin, "kubectl-keelson"), ["--version"])).toBe(`${manifest.version}\n`);
    const program = [
      'import { createOperator, type View } from "keelson/pipelines";',
      'const copy = { name: "copy", sources: [{ kind: "In" }], pipeline: [], target: { kind: "Out" } };',
      "const operator = createOperator({ controllers: [copy] });",
      'const input: View = operator.view("In");',
      'input.put({ metadata: { name: "a" } });',
      "await operator.start();",
      'console.log(operator.view("Out").list()[0]?.metadata.name);',
      "await operator.stop();",
    ];
    await writeFile(join(project, "program.mts"), program.join("\n"));
    await run(inRepository("node_modules/.bin/tsc"), ["--strict", "--module", "nodenext", "program.mts"], {
      cwd: project,
    });
    expect(await run(process.execPath, ["program.mjs"], { cwd: project })).toBe("a\n");
    const operator = new LoggingProcess([join(bin, "keelson"), "run", ...onLoopback], {
      KUBECONFIG: cluster.kubeconfig,
    });
    t.onTestFinished(() => operator.kill());
    expect(await operator.logged("ready")).toMatchObject({ scope: "all" });
    expect((await operator.get("health-probe", "/readyz")).status).toBe(200);
    expect(await operator.kill("SIGTERM")).toBe(0);
  },
);
