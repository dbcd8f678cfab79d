/** Completion in the real shells, and the command line as a plugin of the real kubectl. */
import { mkdtemp, rm, symlink, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { delimiter, dirname, join } from "node:path";
import { afterAll, expect, test } from "vitest";
import { commandsFor } from "../../../tools/cluster/commands.ts";
import { startLocalCluster } from "../../../tools/cluster/local.ts";
import { inRepository } from "../../../tools/common/paths.ts";
import { attempt, run } from "../../../tools/common/shell.ts";
import { packages } from "../../../tools/pinned-programs/catalog.ts";
import { install, program } from "../../../tools/pinned-programs/install.ts";

const [cwd, cluster] = [await mkdtemp(join(tmpdir(), "shells-")), await startLocalCluster("control-plane")];
afterAll(() => Promise.all([cluster.stop(), rm(cwd, { recursive: true })]));
for (const name of ["keelson", "kubectl-keelson"]) await symlink(inRepository("dist/main.js"), join(cwd, name));
await writeFile(join(cwd, "manifest.yaml"), "");
const PATH = [cwd, dirname(process.execPath), await install(packages.kubectl), process.env.PATH].join(delimiter);
const options = { cwd, env: { PATH, HOME: cwd, KUBECONFIG: cluster.kubeconfig, TERM: "dumb" } };
const { kubectl } = await commandsFor(cluster.kubeconfig);
await kubectl(["apply", "-n", "kube-public", "-f", "examples/alembic/deployment.yaml"]);

const zsh = await program(packages.zsh);
/** Types a line and a tab into an interactive shell on a terminal, and has it echo what the line has become. */
async function typed(shell, setUp, line) {
  const driver = String.raw`
    zmodload zsh/zpty
    zpty shell "$1"
    zpty -w shell "$2; echo READY\$((1+1))"
    zpty -r shell out '*READY2*'
    zpty -w shell "$3"$'\t\1echo "<"$((1+1))">" \5 END$((1+1))'
    zpty -r shell out '*END2*'
    print -r -- $out`;
  const output = await run(zsh, ["-f", "-c", driver, "driver", shell, setUp, line], options);
  return /<2> (.*) END2/.exec(output)?.[1].split(" ").at(-1);
}

const shells = {
  bash: (line) => typed("bash --norc -i", "source <(keelson completion bash)", line),
  zsh: (line) =>
    typed(`${zsh} -f -i`, "bindkey -e; autoload compinit; compinit -u -D; source <(keelson completion zsh)", line),
  fish: async (line) => {
    const script = "keelson completion fish | source; complete --do-complete $argv[1]";
    return (await run(await program(packages.fish), ["--no-config", "-c", script, line], options)).split(/\s/)[0];
  },
};
const lines = [
  ["keelson doc", "doctor"],
  ["keelson migration his", "history"],
  ["keelson status --all", "--all-namespaces"],
  ["keelson status --output=y", "--output=yaml"],
  ["keelson status -n kube-p", "kube-public"],
  ["keelson migration wait -n kube-public d", "deployment/alembic-app"],
  ["keelson patch render -f mani", "manifest.yaml"],
];

test.for(Object.keys(shells))("%s completes commands, flags, values, names and files", async (shell) => {
  for (const [line, word] of lines) expect(await shells[shell](line), line).toBe(word);
});

test("kubectl runs it as a plugin, and completes it through the documented script", async () => {
  await writeFile(join(cwd, "kubectl_complete-keelson"), '#!/bin/sh\nexec keelson __complete "$@"\n', { mode: 0o755 });

  expect(await run("kubectl", ["keelson", "status", "-A"], options)).toContain("deployment/alembic-app");
  expect(await run("kubectl", ["keelson", "--help"], options)).toContain("Usage: kubectl keelson");
  expect((await attempt("kubectl", ["keelson", "doctor"], options)).code).toBe(1);
  expect(await run("kubectl", ["__complete", "keelson", "migration", "his"], options)).toMatch(/^history\t/);
});
