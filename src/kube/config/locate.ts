import { existsSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { homedir } from "node:os";
import { delimiter, join } from "node:path";
import { bearerFromFile, type ClusterAccess, rereadCredentials } from "./access.ts";
import { proxyFromEnvironment } from "./proxy.ts";

export interface ClusterChoice {
  readonly kubeconfig?: string;
  readonly context?: string;
}

const serviceAccountFolder = "/var/run/secrets/kubernetes.io/serviceaccount";

/** Finds the cluster as kubectl does: `--kubeconfig`, `KUBECONFIG`, `~/.kube/config`, then the pod's ServiceAccount. */
export async function locateCluster(
  choice: ClusterChoice,
  env = process.env,
  accountFolder = serviceAccountFolder,
): Promise<ClusterAccess> {
  const { listed, candidates } = kubeconfigPaths(env);
  const files = kubeconfigFiles(choice, env);
  if (files.length > 0) {
    const { accessFromKubeconfig } = await import("./kubeconfig.ts");
    return accessFromKubeconfig(files, choice.context, env);
  }
  const { KUBERNETES_SERVICE_HOST: host, KUBERNETES_SERVICE_PORT: port = "443" } = env;
  // A kubeconfig or context that was asked for and is missing must not silently become another cluster.
  if (!host || listed.length > 0 || choice.context !== undefined) {
    throw new Error(`no cluster is configured: found no ${candidates.join(" or ")}. Set KUBECONFIG or --kubeconfig`);
  }
  return inCluster(new URL(`https://${host.includes(":") ? `[${host}]` : host}:${port}`), env, accountFolder);
}

export function kubeconfigFiles({ kubeconfig }: ClusterChoice, env = process.env): string[] {
  return kubeconfig === undefined ? kubeconfigPaths(env).candidates.filter(existsSync) : [kubeconfig];
}

function kubeconfigPaths(env: NodeJS.ProcessEnv): { listed: string[]; candidates: string[] } {
  const listed = env.KUBECONFIG?.split(delimiter).filter((path) => path !== "") ?? [];
  return { listed, candidates: listed.length > 0 ? listed : [join(env.HOME ?? homeOrRoot(), ".kube", "config")] };
}

/** A container's user often has no passwd entry. */
function homeOrRoot(): string {
  try {
    return homedir();
  } catch {
    return "/";
  }
}

async function inCluster(server: URL, env: NodeJS.ProcessEnv, folder: string): Promise<ClusterAccess> {
  const tokenFile = join(folder, "token");
  if (!existsSync(tokenFile)) {
    throw new Error(`this pod has no ServiceAccount token at ${tokenFile}; set automountServiceAccountToken: true`);
  }
  // A volume projected by hand may hold the token alone. Without a CA, the system's roots are trusted.
  const optional = async (name: string): Promise<string | undefined> =>
    existsSync(join(folder, name)) ? readFile(join(folder, name), "utf8") : undefined;
  return {
    server,
    inCluster: true,
    ca: await optional("ca.crt"),
    caFile: join(folder, "ca.crt"),
    namespace: (await optional("namespace"))?.trim(),
    proxy: proxyFromEnvironment(server, env),
    credentials: rereadCredentials(async () => ({ authorization: await bearerFromFile(tokenFile) })),
  };
}
