/** Records the clusters that outlive the command that started them, so that `npm run cluster -- down` finds them. */
import { once } from "node:events";
import { mkdir, readdir, readFile, rm, writeFile } from "node:fs/promises";
import { connect } from "node:net";
import { basename, dirname, join } from "node:path";
import { inCache } from "../common/paths.ts";
import { run } from "../common/shell.ts";

export interface PersistentCluster {
  readonly folder: string;
  /** The name of a kind cluster; absent for one that we supervise. */
  readonly kind?: string;
}

export async function recordPersistent(cluster: PersistentCluster): Promise<void> {
  await mkdir(inCache("kept"), { recursive: true });
  await writeFile(inCache("kept", basename(cluster.folder)), JSON.stringify(cluster));
}

/** Stops the cluster with this kubeconfig, or all of them. Resolves to how many were stopped. */
export async function stopPersistent(kubeconfig?: string): Promise<number> {
  const all = await readdir(inCache("kept")).catch(() => []);
  const names = all.filter((name) => kubeconfig === undefined || name === basename(dirname(kubeconfig)));
  for (const name of names) {
    const cluster: PersistentCluster = JSON.parse(await readFile(inCache("kept", name), "utf8"));
    await removeCluster(cluster);
    await rm(inCache("kept", name));
  }
  return names.length;
}

export async function removeCluster({ folder, kind }: PersistentCluster): Promise<void> {
  if (kind !== undefined)
    await run("kind", ["delete", "cluster", "--name", kind, "--kubeconfig", join(folder, "kubeconfig")]);
  // The supervisor stops on any connection, and the connection closes when it has. After a reboot there is none.
  else await once(connect(join(folder, "stop.sock")).resume(), "close").catch(() => undefined);
  await rm(folder, { recursive: true, force: true });
}
