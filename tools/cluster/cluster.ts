import type { Image } from "../image/image.ts";

/** The kinds of cluster whose programs these tools start as local processes. */
export type LocalLevel = "control-plane" | "node" | "three-nodes";
export type Level = LocalLevel | "kind" | "existing";

export interface Cluster {
  readonly level: Level;
  /** The path of an administrator's kubeconfig that works from this machine. */
  readonly kubeconfig: string;
  /** Holds the logs and process ids of a cluster that we run ourselves. */
  readonly folder?: string;
  /** Makes images available to pods. An existing cluster pulls its own. */
  load(images: readonly Image[], signal?: AbortSignal): Promise<void>;
  /** Lets the cluster outlive this process, until `npm run cluster -- down`. */
  keep(): Promise<void>;
  stop(): Promise<void>;
}

/** What the supervisor of a local cluster runs. It is stored as `blueprint.json` in the cluster's folder. */
export interface Blueprint {
  /** Empty for a bare control plane. */
  readonly nodes: readonly LocalNode[];
  readonly folder: string;
  /** On loopback; the kubeconfig points here. */
  readonly port: number;
  /** In starting order. All after the API server wait for it. */
  readonly components: readonly Component[];
}

export interface Component {
  readonly name: string;
  readonly program: string;
  readonly args: readonly string[];
}

export interface LocalNode {
  readonly name: string;
  readonly address: string;
  readonly zone: string;
  /** The first and last address that its pods may have. */
  readonly podRange: readonly [string, string];
  /** The file that holds its mount namespace. The first node has none: it shares that of the control plane. */
  readonly mountNamespace?: string;
}

/** The first node's address, within the cluster's own network namespace. */
export const nodeAddress = "10.200.0.1";
export const nodeApiPort = 6443;
export const podNetwork = "10.244.0.0/20";

/** All nodes share one network and one bridge, so each gives its pods a quarter of `podNetwork`. */
export function nodesOf(level: LocalLevel): LocalNode[] {
  const length = { "control-plane": 0, node: 1, "three-nodes": 3 }[level];
  return Array.from({ length }, (_, index) => {
    const number = index + 1;
    return {
      name: index === 0 ? "node" : `node${number}`,
      address: `10.200.0.${number}`,
      zone: `zone${number}`,
      podRange: [`10.244.${index * 4}.2`, `10.244.${index * 4 + 3}.254`],
      mountNamespace: index === 0 ? undefined : `/run/node${number}.mounts`,
    };
  });
}
