import { fork } from "node:child_process";
import { once } from "node:events";
import { closeSync, openSync } from "node:fs";
import { mkdir, mkdtemp, readdir, readFile, rm, writeFile } from "node:fs/promises";
import { createRequire } from "node:module";
import { type AddressInfo, createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { messageOf } from "../../src/formats/text.ts";
import { Client } from "../../src/kube/client/client.ts";
import { locateCluster } from "../../src/kube/config/locate.ts";
import type { KubeObject } from "../../src/kube/objects/object.ts";
import type { Status } from "../../src/runtime/status/conditions.ts";
import { inRepository } from "../common/paths.ts";
import { run, which } from "../common/shell.ts";
import { until } from "../common/wait.ts";
import { writeArchive } from "../image/archive.ts";
import type { Image } from "../image/image.ts";
import { type ContainerRuntime, containerRuntime } from "../pinned-programs/container-runtime.ts";
import {
  type Blueprint,
  type Cluster,
  type LocalLevel,
  type LocalNode,
  nodeAddress,
  nodeApiPort,
  nodesOf,
} from "./cluster.ts";
import { controlPlane } from "./control-plane.ts";
import { containerdSocket, nodeComponents, pauseImageName } from "./node.ts";
import { recordPersistent } from "./persistent.ts";

/** Why this machine cannot run a cluster with nodes, as far as is known without trying. */
export function whyNoNodeLevel(): string | undefined {
  if (process.platform !== "linux") return "it needs Linux";
  if (process.getuid?.() !== 0) return "it needs root";
  if (which("unshare") === undefined) return "it needs unshare, from util-linux";
  const hidden = [tmpdir(), inRepository("."), process.execPath].find((path) =>
    /^\/(run|var\/lib|var\/log)\//.test(`${path}/`),
  );
  return hidden && `its own mounts would hide ${hidden}`;
}

/** Starts a throwaway cluster, which ends with this process unless it is kept. */
export async function startLocalCluster(level: LocalLevel, signal?: AbortSignal): Promise<Cluster> {
  const nodes = nodesOf(level);
  const runtime = nodes.length > 0 ? await containerRuntime(signal) : undefined;
  const folder = await mkdtemp(join(tmpdir(), "keelson-"));
  await writeBlueprint(nodes, folder, runtime, signal).catch(async (error: unknown) => {
    await rm(folder, { recursive: true });
    throw error;
  });
  const log = openSync(join(folder, "logs/supervisor.log"), "a");
  const supervisor = fork(inRepository("tools/cluster/supervisor.ts"), {
    cwd: folder,
    // A separate process group, so that Ctrl-C reaches only this process, which then stops or keeps the cluster.
    detached: true,
    execArgv: ["--import", pathToFileURL(createRequire(import.meta.url).resolve("tsx")).href],
    env: { ...process.env, ...runtime?.env, NO_PROXY: "*", no_proxy: "*" },
    stdio: ["ignore", log, log, "ipc"],
  });
  closeSync(log);
  const exited = once(supervisor, "exit");
  const starting = new AbortController();
  supervisor.once("message", (why) => starting.abort(new Error(String(why))));
  supervisor.once("exit", () => starting.abort(new Error("its supervisor ended")));

  let isPersistent = false;
  const cluster: Cluster = {
    level,
    folder,
    kubeconfig: join(folder, "kubeconfig"),
    load: (images, stop) =>
      runtime === undefined ? Promise.resolve() : importImages(folder, nodes, runtime, images, stop),
    keep: async (): Promise<void> => {
      await recordPersistent({ folder });
      isPersistent = true;
      supervisor.send("keep");
      await once(supervisor, "disconnect");
      supervisor.unref();
    },
    stop: async (): Promise<void> => {
      if (isPersistent) return;
      supervisor.kill("SIGTERM");
      await exited;
      await rm(folder, { recursive: true, force: true });
    },
  };
  try {
    await becomeReady(cluster, nodes, runtime, signal ? AbortSignal.any([signal, starting.signal]) : starting.signal);
    return cluster;
  } catch (cause) {
    const logs = signal?.aborted ? "" : await lastLogLines(folder);
    await cluster.stop();
    throw new Error(`the ${level} cluster did not start: ${messageOf(cause)}${logs}`, { cause });
  }
}

async function writeBlueprint(
  nodes: readonly LocalNode[],
  folder: string,
  runtime: ContainerRuntime | undefined,
  signal: AbortSignal | undefined,
): Promise<void> {
  await mkdir(join(folder, "logs"));
  const [outside = 0, etcd = 0, etcdPeer = 0] = await freePorts(3);
  const ports = { outside, etcd, etcdPeer, api: runtime ? nodeApiPort : outside };
  const components = await controlPlane(folder, runtime ? nodeAddress : "127.0.0.1", ports, signal);
  if (runtime) components.push(...(await nodeComponents(folder, nodes, runtime, signal)));
  const blueprint: Blueprint = { nodes, folder, port: outside, components };
  await writeFile(join(folder, "blueprint.json"), JSON.stringify(blueprint));
}

/** Chooses ports below the ephemeral range, so that no outgoing connection takes one before it is used. */
export async function freePorts(count: number): Promise<number[]> {
  const ports = new Set<number>();
  while (ports.size < count) {
    const server = createServer().listen(20_000 + Math.floor(Math.random() * 12_000), "127.0.0.1");
    if (!(await once(server, "listening").catch(() => undefined))) continue;
    ports.add((server.address() as AddressInfo).port);
    await once(server.close(), "close");
  }
  return [...ports];
}

async function becomeReady(
  cluster: Cluster,
  nodes: readonly LocalNode[],
  runtime: ContainerRuntime | undefined,
  signal: AbortSignal,
): Promise<void> {
  const client = Client.connect(await locateCluster(cluster)).with({ signal });
  try {
    const account = { namespace: "default", name: "default" };
    await until("the controller manager", () => client.get({ apiVersion: "v1", kind: "ServiceAccount" }, account), {
      signal,
    });
    if (runtime === undefined) return;
    const entrypoint = ["/bin/busybox", "sh", "-c", "trap 'exit 0' TERM INT; /bin/busybox sleep 2000000000 & wait"];
    await cluster.load(
      [{ name: pauseImageName, files: [{ path: "/bin/busybox", from: runtime.busybox }], entrypoint }],
      signal,
    );
    type Node = KubeObject & { spec: { taints?: unknown[] }; status: Status };
    const isReady = async (name: string): Promise<boolean> => {
      const node = await client.get<Node>({ apiVersion: "v1", kind: "Node" }, { name });
      return (
        !node?.spec.taints?.length &&
        node?.status.conditions?.some(({ type, status }) => type === "Ready" && status === "True") === true
      );
    };
    for (const { name } of nodes) await until(`the Node ${name}`, () => isReady(name), { signal });
  } finally {
    client.close();
  }
}

async function importImages(
  folder: string,
  nodes: readonly LocalNode[],
  { env }: ContainerRuntime,
  images: readonly Image[],
  signal?: AbortSignal,
): Promise<void> {
  const archive = join(await mkdtemp(join(folder, "images-")), "images.tar");
  const ctr = (node: LocalNode, ...args: string[]): Promise<string> =>
    run("ctr", ["--address", containerdSocket(folder, node), "--namespace", "k8s.io", ...args], { env, signal });
  await writeArchive(images, archive, signal);
  for (const node of nodes) await until(`containerd on ${node.name}`, () => ctr(node, "version"), { signal });
  await Promise.all(nodes.map((node) => ctr(node, "images", "import", archive)));
  await rm(archive);
}

async function lastLogLines(folder: string): Promise<string> {
  const names = await readdir(join(folder, "logs")).catch(() => []);
  const tails = names.map(async (name) => {
    const text = await readFile(join(folder, "logs", name), "utf8").catch(() => "");
    return text === "" ? "" : `\n--- ${name}\n${text.trimEnd().split("\n").slice(-3).join("\n")}`;
  });
  return (await Promise.all(tails)).join("");
}
