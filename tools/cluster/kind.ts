import { mkdtemp } from "node:fs/promises";
import { tmpdir } from "node:os";
import { basename, join } from "node:path";
import { attempt, run, which } from "../common/shell.ts";
import { buildWithDocker } from "../image/docker.ts";
import type { Cluster } from "./cluster.ts";
import { recordPersistent, removeCluster } from "./persistent.ts";

export async function whyNoKind(): Promise<string | undefined> {
  if (which("kind") === undefined || which("docker") === undefined) return "it needs kind and Docker";
  return (await attempt("docker", ["info"])).code === 0 ? undefined : "Docker is not running";
}

export async function startKindCluster(signal?: AbortSignal): Promise<Cluster> {
  const folder = await mkdtemp(join(tmpdir(), "keelson-"));
  const kind = basename(folder).toLowerCase();
  const kubeconfig = join(folder, "kubeconfig");
  let isPersistent = false;
  const cluster: Cluster = {
    level: "kind",
    kubeconfig,
    load: async (images, stop): Promise<void> => {
      for (const image of images) await buildWithDocker(image, folder, stop);
      await run("kind", ["load", "docker-image", "--name", kind, ...images.map(({ name }) => name)], { signal: stop });
    },
    keep: async (): Promise<void> => {
      await recordPersistent({ folder, kind });
      isPersistent = true;
    },
    stop: () => (isPersistent ? Promise.resolve() : removeCluster({ folder, kind })),
  };
  const create = ["create", "cluster", "--name", kind, "--kubeconfig", kubeconfig, "--wait", "3m"];
  await run("kind", create, { signal, show: true }).catch(async (error: unknown) => {
    await cluster.stop();
    throw error;
  });
  return cluster;
}
