import { once } from "node:events";
import { mkdir, readdir, readFile, rm, writeFile } from "node:fs/promises";
import { connect } from "node:net";
import { basename, dirname, join } from "node:path";
import { inCache } from "../places.ts";
import { run } from "../shell.ts";

export interface Kept {
  readonly folder: string;
  /** The name of a kind cluster; absent for one that we supervise. */
  readonly kind?: string;
}

export async function rememberKept(kept: Kept): Promise<void> {
  await mkdir(inCache("kept"), { recursive: true });
  await writeFile(inCache("kept", basename(kept.folder)), JSON.stringify(kept));
}

/** Stops the kept cluster with this kubeconfig, or every one, and resolves to how many that was. */
export async function stopKept(kubeconfig?: string): Promise<number> {
  const all = await readdir(inCache("kept")).catch(() => []);
  const names = all.filter((name) => kubeconfig === undefined || name === basename(dirname(kubeconfig)));
  for (const name of names) {
    const kept: Kept = JSON.parse(await readFile(inCache("kept", name), "utf8"));
    await stop(kept);
    await rm(inCache("kept", name));
  }
  return names.length;
}

export async function stop({ folder, kind }: Kept): Promise<void> {
  if (kind !== undefined)
    await run("kind", ["delete", "cluster", "--name", kind, "--kubeconfig", join(folder, "kubeconfig")]);
  // The supervisor stops on any connection, and the connection closes when it has. After a reboot there is none.
  else await once(connect(join(folder, "stop.sock")).resume(), "close").catch(() => undefined);
  await rm(folder, { recursive: true, force: true });
}
