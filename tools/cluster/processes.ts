import { readdir, readFile, readlink } from "node:fs/promises";

/** The id, on this machine, of one of a local cluster's programs. Its pid file has the id within the cluster. */
export async function processOf(folder: string, program: string): Promise<number> {
  for (const pid of (await readdir("/proc")).filter((name) => /^\d+$/.test(name))) {
    const cwd = await readlink(`/proc/${pid}/cwd`).catch(() => undefined);
    if (cwd === folder && (await readFile(`/proc/${pid}/comm`, "utf8").catch(() => "")).trim() === program)
      return Number(pid);
  }
  throw new Error(`the cluster in ${folder} runs no ${program}`);
}
