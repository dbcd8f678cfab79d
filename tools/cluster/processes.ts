import { readdir, readFile, readlink } from "node:fs/promises";

/** The id, on this machine, of one of a local cluster's programs. Its pid file has the id within the cluster. */
export async function pidOf(folder: string, program: string): Promise<number> {
  // Linux keeps the first 15 characters of a program's name.
  const name = program.slice(0, 15);
  for (const pid of (await readdir("/proc")).filter((name) => /^\d+$/.test(name))) {
    const cwd = await readlink(`/proc/${pid}/cwd`).catch(() => undefined);
    if (cwd === folder && (await readFile(`/proc/${pid}/comm`, "utf8").catch(() => "")).trim() === name)
      return Number(pid);
  }
  throw new Error(`the cluster in ${folder} runs no ${program}`);
}
