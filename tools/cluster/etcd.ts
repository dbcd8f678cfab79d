import { cp, readFile, rename, rm } from "node:fs/promises";
import { join } from "node:path";
import { inParallel } from "../../src/kube/async/parallel.ts";
import type { Blueprint } from "./cluster.ts";
import { pidOf } from "./processes.ts";

interface EtcdResponse {
  readonly header: { readonly revision: string };
  /** Keys and values are in base 64. */
  readonly kvs?: readonly { readonly value: string }[];
}

/** Calls the key-value service of the etcd of the local cluster in `folder`, from within that cluster's network. */
export async function callEtcd(folder: string, method: string, body: object): Promise<EtcdResponse> {
  const { components }: Blueprint = JSON.parse(await readFile(join(folder, "blueprint.json"), "utf8"));
  const flag = components.flatMap(({ args }) => args).find((arg) => arg.startsWith("--listen-client-urls="));
  const response = await fetch(`${flag?.split("=")[1]}/v3/kv/${method}`, {
    method: "POST",
    body: JSON.stringify(body),
  });
  if (!response.ok) throw new Error(`etcd refused: ${await response.text()}`);
  return (await response.json()) as EtcdResponse;
}

/** Copies etcd's data as a snapshot of its disk would, in place of the last copy. */
export async function snapshotEtcd(folder: string): Promise<void> {
  const etcd = await pidOf(folder, "etcd");
  await rm(join(folder, "snapshot"), { recursive: true, force: true });
  process.kill(etcd, "SIGSTOP");
  await cp(join(folder, "etcd"), join(folder, "snapshot"), { recursive: true }).finally(() =>
    process.kill(etcd, "SIGCONT"),
  );
}

/** Puts the snapshot in place of etcd's data, and kills etcd and `others`, which the cluster then starts again. */
export async function restoreEtcd(folder: string, others: readonly string[]): Promise<void> {
  const all = await Promise.all(["etcd", ...others].map((name) => pidOf(folder, name)));
  for (const pid of all) process.kill(pid, "SIGSTOP");
  await rm(join(folder, "etcd"), { recursive: true });
  await rename(join(folder, "snapshot"), join(folder, "etcd"));
  for (const pid of all) process.kill(pid, "SIGKILL");
}

/** Advances etcd's revision, as a busy cluster would. */
export async function addRevisions(folder: string, count: number): Promise<void> {
  await inParallel(
    Array.from({ length: count }),
    async () => void (await callEtcd(folder, "put", { key: btoa("/noise") })),
  );
}
