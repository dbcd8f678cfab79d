import { resolve } from "node:path";
import { messageOf } from "../../src/formats/text.ts";
import { defaultImageNames, type ImageNames, imageNamesFor } from "../image/names.ts";
import { packages } from "../pinned-programs/catalog.ts";
import { install } from "../pinned-programs/install.ts";
import type { Cluster } from "./cluster.ts";
import { startKindCluster, whyNoKind } from "./kind.ts";
import { startLocalCluster, whyNoNodeLevel } from "./local.ts";

/** For `parseArgs`. */
export const clusterOptions = {
  level: { type: "string" },
  kubeconfig: { type: "string" },
  image: { type: "string" },
} as const;

export interface ChosenCluster {
  readonly cluster: Cluster;
  readonly images: ImageNames;
  /** Why the cluster cannot run pods, if it cannot. */
  readonly whyNoPods?: string;
}

/** The cluster asked for; otherwise the first of Node level, kind and the bare control plane that this machine allows. */
export async function chooseCluster(
  { level, kubeconfig, image }: { readonly level?: string; readonly kubeconfig?: string; readonly image?: string },
  signal: AbortSignal,
): Promise<ChosenCluster> {
  if (kubeconfig !== undefined || image !== undefined) {
    if (kubeconfig === undefined || image === undefined || level !== undefined) {
      throw new Error("for an existing cluster give both --kubeconfig and --image, and no --level");
    }
    const nothing = (): Promise<void> => Promise.resolve();
    const cluster = {
      level: "existing",
      kubeconfig: resolve(kubeconfig),
      load: nothing,
      keep: nothing,
      stop: nothing,
    } as const;
    return { cluster, images: imageNamesFor(image) };
  }
  const levels = {
    node: { whyUnavailable: async () => whyNoNodeLevel(), start: () => startLocalCluster("node", signal) },
    "three-nodes": {
      whyUnavailable: async () => whyNoNodeLevel(),
      start: () => startLocalCluster("three-nodes", signal),
    },
    kind: { whyUnavailable: whyNoKind, start: () => startKindCluster(signal) },
  };
  if (level !== undefined && level !== "control-plane" && !(level in levels)) {
    throw new Error("--level must be control-plane, node, three-nodes or kind");
  }
  const reasons: string[] = [];
  for (const [name, { whyUnavailable, start }] of Object.entries(levels)) {
    if (level === undefined ? name === "three-nodes" : level !== name) continue;
    const outcome = (await whyUnavailable()) ?? (await start().catch(messageOf));
    if (typeof outcome !== "string") return { cluster: outcome, images: defaultImageNames };
    signal.throwIfAborted();
    reasons.push(`the ${name} level cannot run here: ${outcome}`);
    if (level === name) throw new Error(reasons.join());
  }
  const whyNoPods = reasons.join("; ") || "--level control-plane has no node";
  return { cluster: await startLocalCluster("control-plane", signal), images: defaultImageNames, whyNoPods };
}

export async function usageInstructions({ kubeconfig, level }: Cluster, signal: AbortSignal): Promise<string> {
  const tools = [await install(packages.kubectl, signal), await install(packages.helm, signal)].join(":");
  const lines = [
    "The cluster is still up. To use it:",
    `  export KUBECONFIG=${kubeconfig} PATH=${tools}:$PATH`,
    "  kubectl get pods -A",
  ];
  return [...lines, ...(level === "existing" ? [] : ["To remove it:", "  npm run cluster -- down"])].join("\n");
}
