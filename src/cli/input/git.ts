/** Reads `git:REF:PATH` by copying the files of that commit to a temporary folder. */
import { mkdir } from "node:fs/promises";
import { join, posix } from "node:path";
import { messageOf } from "../../formats/text.ts";
import { chartFileName } from "./chart.ts";
import { kustomizationNames } from "./kustomize.ts";
import { type ProgramOptions, runProgram } from "./program.ts";
import { type InputPath, throwUnreadable, withTempFolder } from "./source.ts";

/** Gives `read` a copy of `git:REF:PATH`. The user's index and work tree are not touched. */
export function withGitCopy<T>(name: string, read: (location: InputPath) => Promise<T>): Promise<T> {
  const [, ref, given] = /^git:([^-:][^:]*):(.*)$/s.exec(name) ?? [];
  if (ref === undefined || given === undefined) throw new Error(`cannot read ${name}: use git:REF:PATH`);
  const git = async (args: readonly string[], options?: ProgramOptions): Promise<string> =>
    (await runProgram("git", args, options).catch(throwUnreadable(name))).toString().replace(/\n$/, "");

  return withTempFolder(async (tempFolder) => {
    // This fails with git's own clear message if the ref or the path does not exist.
    await git(["cat-file", "-t", `${ref}:${given}`]);
    const prefix = /^\.\.?(\/|$)/.test(given) ? await git(["rev-parse", "--show-prefix"]) : "";
    const path = posix.join(prefix, given).replace(/\/$/, "");
    const [gitDir, tree] = [await git(["rev-parse", "--absolute-git-dir"]), join(tempFolder, "tree")];
    await mkdir(tree);
    const env = { GIT_DIR: gitDir, GIT_WORK_TREE: tree, GIT_INDEX_FILE: join(tempFolder, "index") };
    const settings = ["core.sparseCheckout", "core.splitIndex", "core.fsmonitor"].flatMap((key) => [
      "-c",
      `${key}=false`,
    ]);
    const gitInCopy = (args: readonly string[], more: ProgramOptions = {}): Promise<string> =>
      git([...settings, "--literal-pathspecs", ...args], { ...more, cwd: tree, env: { ...env, ...more.env } });

    await gitInCopy(["read-tree", ref]);
    const entries = [
      ...(await gitInCopy(["ls-files", "--stage", "-z", "--", path])).matchAll(/(\d+) \S+ \d\t([^\0]+)/g),
    ];
    const files = entries.map(([, , file = ""]) => file);
    if (entries.some(([, mode, file = ""]) => mayNeedOtherFiles(mode, file)))
      await gitInCopy(["checkout-index", "--all"], { env: { GIT_LFS_SKIP_SMUDGE: "1" } });
    await gitInCopy(["checkout-index", "--force", "-z", "--stdin"], { input: files.join("\0") });
    return read({ path: join(tree, path), name }).catch((cause: unknown) => {
      throw new Error(messageOf(cause).replaceAll(`${tree}/`, `git:${ref}:`), { cause });
    });
  });
}

/** A link, a kustomization or a chart may need files from elsewhere in the repository. */
function mayNeedOtherFiles(mode: string | undefined, file: string): boolean {
  return mode === "120000" || [...kustomizationNames, chartFileName].includes(posix.basename(file));
}
