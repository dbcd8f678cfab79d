import { mkdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { run } from "../common/shell.ts";
import { packages } from "../pinned-programs/catalog.ts";
import type { ContainerRuntime } from "../pinned-programs/container-runtime.ts";
import { install, program } from "../pinned-programs/install.ts";
import { type Component, type LocalNode, nodeAddress, podNetwork } from "./cluster.ts";
import { flags } from "./control-plane.ts";

export const pauseImageName = "localhost/keelson-pause:1";
const kubeconfig = "inner.kubeconfig";

export function containerdSocket(folder: string, { name }: LocalNode): string {
  return join(folder, name, "containerd.sock");
}

/** Writes one node's configuration into a subfolder of its name, and returns the programs that it has to itself. */
async function runtimeAndKubelet(
  folder: string,
  node: LocalNode,
  runtime: ContainerRuntime,
  nodeBin: string,
): Promise<Component[]> {
  const own = join(folder, node.name);
  const socket = containerdSocket(folder, node);
  const [rangeStart, rangeEnd] = node.podRange;
  const bridge = { type: "bridge", bridge: "pods", isDefaultGateway: true, hairpinMode: true };
  const openFiles = Number(await run("sh", ["-c", "ulimit -Hn"])) || 65_536;
  const files = {
    "cni/pods.conflist": JSON.stringify({
      cniVersion: "1.0.0",
      name: "pods",
      plugins: [{ ...bridge, ipam: { type: "host-local", subnet: podNetwork, rangeStart, rangeEnd } }],
    }),
    "containerd.toml": [
      "version = 2",
      'disabled_plugins = ["io.containerd.internal.v1.opt"]',
      `grpc = { address = ${JSON.stringify(socket)} }`,
      '[plugins."io.containerd.grpc.v1.cri"]',
      `sandbox_image = "${pauseImageName}"`,
      ...["restrict_oom_score_adj", "disable_apparmor", "disable_hugetlb_controller"].map((name) => `${name} = true`),
      `cni = { bin_dir = ${JSON.stringify(runtime.cniFolder)}, conf_dir = ${JSON.stringify(join(own, "cni"))} }`,
    ].join("\n"),
    "kubelet.json": JSON.stringify({
      apiVersion: "kubelet.config.k8s.io/v1beta1",
      kind: "KubeletConfiguration",
      containerRuntimeEndpoint: `unix://${socket}`,
      // The nodes share a network, so each kubelet listens on its own address alone.
      address: node.address,
      healthzPort: 0,
      // Only the cluster's own network can reach the kubelet.
      authentication: { anonymous: { enabled: true }, webhook: { enabled: false } },
      authorization: { mode: "AlwaysAllow" },
      clusterDomain: "cluster.local",
      clusterDNS: [nodeAddress],
      resolvConf: "",
      // The kubelet must not manage the machine: no cgroup tree, limits or disk clean-up beyond its pods.
      cgroupsPerQOS: false,
      enforceNodeAllocatable: [],
      cgroupDriver: "cgroupfs",
      failCgroupV1: false,
      failSwapOn: false,
      oomScoreAdj: 0,
      maxOpenFiles: openFiles,
      imageGCHighThresholdPercent: 100,
      evictionHard: { "memory.available": "100Mi" },
      volumePluginDir: join(own, "volume-plugins"),
      nodeStatusUpdateFrequency: "2s",
    }),
  };
  await mkdir(join(own, "cni"), { recursive: true });
  for (const [name, content] of Object.entries(files)) await writeFile(join(own, name), `${content}\n`);

  const components = [
    { name: "containerd", program: "containerd", args: flags({ config: join(own, "containerd.toml") }) },
    {
      name: "kubelet",
      program: join(nodeBin, "kubelet"),
      args: flags({
        kubeconfig,
        config: join(own, "kubelet.json"),
        "hostname-override": node.name,
        "node-ip": node.address,
        "node-labels": `topology.kubernetes.io/zone=${node.zone}`,
      }),
    },
  ];
  if (node.mountNamespace === undefined) return components;
  // Entering a mount namespace resets the working directory.
  const enter = [`--mount=${node.mountNamespace}`, "env", `--chdir=${folder}`];
  return components.map(({ name, program, args }) => ({
    name: `${name}-${node.name}`,
    program: "nsenter",
    args: [...enter, program, ...args],
  }));
}

/** Writes their configuration into `folder`, and returns what a control plane needs beside it to run pods. */
export async function nodeComponents(
  folder: string,
  nodes: readonly LocalNode[],
  runtime: ContainerRuntime,
  signal?: AbortSignal,
): Promise<Component[]> {
  const corefile = [
    ".:53 {",
    `bind ${nodeAddress}`,
    "kubernetes cluster.local in-addr.arpa {",
    `kubeconfig ${kubeconfig} keelson`,
    "pods insecure",
    "ttl 1",
    "}",
    "}",
  ].join("\n");
  await writeFile(join(folder, "Corefile"), `${corefile}\n`);

  const [serverBin, nodeBin] = [await install(packages.controlPlane, signal), await install(packages.kubelet, signal)];
  const ofEachNode = await Promise.all(nodes.map((node) => runtimeAndKubelet(folder, node, runtime, nodeBin)));
  // Zero leaves the machine's connection-tracking settings as they are.
  const untouched = {
    "conntrack-max-per-core": 0,
    "conntrack-tcp-timeout-established": 0,
    "conntrack-tcp-timeout-close-wait": 0,
  };
  return [
    ...ofEachNode.flat(),
    {
      name: "kube-scheduler",
      program: join(serverBin, "kube-scheduler"),
      args: flags({ kubeconfig, "leader-elect": false, "secure-port": 0 }),
    },
    {
      name: "kube-proxy",
      program: join(nodeBin, "kube-proxy"),
      args: flags({ kubeconfig, "cluster-cidr": podNetwork, "oom-score-adj": 0, ...untouched }),
    },
    { name: "coredns", program: await program(packages.coredns, signal), args: ["-conf", "Corefile"] },
  ];
}
