/** Runs the manual's examples. It is among the disruptive tests because they need an operator over all namespaces. */
import { chmod, mkdir, symlink, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { afterAll, describe, expect, test } from "vitest";
import { parseAllDocuments } from "yaml";
import { inRepository } from "../../tools/common/paths.ts";
import { attempt } from "../../tools/common/shell.ts";
import { packages } from "../../tools/pinned-programs/catalog.ts";
import { program } from "../../tools/pinned-programs/install.ts";
import { cluster, kubectl, scratchFolder } from "../support/cluster/cluster.ts";
import { keelson, LoggingProcess, onLoopback } from "../support/common/processes.ts";
import { codeBlocksIn, commandsIn, pages, readPage } from "../support/docs/pages.ts";

const blocksByPage = await Promise.all(pages.map(async (page) => [page, codeBlocksIn(await readPage(page))]));
const programFolders = await Promise.all(
  [packages.kubectl, packages.helm].map(async (one) => dirname(await program(one))),
);
const operator = new LoggingProcess([...keelson, "run", "--modules", "migrations,patches,pipelines", ...onLoopback], {
  KUBECONFIG: cluster.kubeconfig,
});
afterAll(() => operator.kill());
await operator.logged("ready");

/** A folder such as a reader has after cloning and installing. */
async function readersFolder(t) {
  const folder = await scratchFolder(t);
  for (const name of ["examples", "charts"]) await symlink(inRepository(name), join(folder, name));
  await mkdir(join(folder, ".bin"));
  await writeFile(join(folder, ".bin/keelson"), `#!/bin/sh\nexec "${keelson.join('" "')}" "$@"\n`);
  await chmod(join(folder, ".bin/keelson"), 0o755);
  return folder;
}

const withCommands = blocksByPage.filter(([, blocks]) => blocks.some(({ info }) => info.startsWith("console")));

describe("the manual", () => {
  test.for(withCommands)("the commands of %s do what the page shows", async ([, blocks], t) => {
    const cwd = await readersFolder(t);
    const PATH = [join(cwd, ".bin"), ...programFolders, process.env.PATH].join(":");
    for (const block of blocks) {
      const file = /title="(.+)"/.exec(block.info)?.[1];
      if (file !== undefined) {
        await mkdir(dirname(join(cwd, file)), { recursive: true });
        await writeFile(join(cwd, file), block.text);
      }
      if (!block.info.startsWith("console")) continue;
      const env = { PATH, HOME: cwd, KUBECONFIG: block.info === "console cluster" ? cluster.kubeconfig : undefined };
      expect(commandsIn(block), block.text).not.toEqual([]);
      for (const { line, exitCode, output } of commandsIn(block)) {
        const { code, stdout } = await attempt("bash", ["-o", "pipefail", "-c", `exec 2>&1\n${line}`], { cwd, env });
        expect(code, `${line}\n${stdout}`).toBe(exitCode);
        expect(stdout.trimEnd() === "" ? "" : `${stdout.trimEnd()}\n`, line).toMatch(output);
      }
    }
  });

  test("the API server accepts every complete manifest of a kind that it serves", async () => {
    const served = (await kubectl(["api-versions"])).split("\n");
    const manifests = blocksByPage
      .flatMap(([, blocks]) => blocks.filter(({ info }) => info.startsWith("yaml")))
      .flatMap(({ text }) => parseAllDocuments(text).map((document) => document.toJS()))
      .filter((object) => served.includes(object?.apiVersion) && object.kind && object.metadata?.name);
    expect(manifests.length).toBeGreaterThan(10);
    const items = manifests.map((object, index) => ({
      ...object,
      // A page's commands may have created the object already, and its namespace may not exist.
      metadata: {
        ...object.metadata,
        namespace: undefined,
        name: object.kind === "CustomResourceDefinition" ? object.metadata.name : `example-${index}`,
      },
    }));
    const list = JSON.stringify({ apiVersion: "v1", kind: "List", items });

    const accepted = await kubectl(["apply", "--dry-run=server", "--validate=strict", "-o", "name", "-f", "-"], {
      input: list,
    });

    expect(accepted.trim().split("\n")).toHaveLength(items.length);
  });
});
