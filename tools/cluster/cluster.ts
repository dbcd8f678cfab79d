import type { Image } from "../image/image.ts";

export type Level = "control-plane" | "node" | "kind" | "existing";

export interface Cluster {
  readonly level: Level;
  /** An administrator's, usable from this machine. */
  readonly kubeconfig: string;
  /** Holds the logs and process ids of a cluster that we run ourselves. */
  readonly folder?: string;
  /** Makes images available to pods. An existing cluster pulls its own. */
  load(images: readonly Image[], signal?: AbortSignal): Promise<void>;
  /** Lets the cluster outlive this process, until `npm run cluster -- down`. */
  keep(): Promise<void>;
  stop(): Promise<void>;
}

/** What the supervisor of a local cluster is to run. */
export interface Blueprint {
  readonly level: "control-plane" | "node";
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

/** The node's address, within the cluster's own network namespace. */
export const nodeAddress = "10.200.0.1";
export const nodeApiPort = 6443;
