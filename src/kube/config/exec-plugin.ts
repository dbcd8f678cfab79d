import { spawn } from "node:child_process";
import { once } from "node:events";
import { resolve } from "node:path";
import { text } from "node:stream/consumers";
import * as z from "zod/mini";
import { messageOf } from "../../formats/text.ts";
import { type Credentials, cachedCredentials } from "./access.ts";
import type { ClusterEntry, ExecEntry, Located } from "./kubeconfig-files.ts";

export interface PluginContext {
  readonly cluster: ClusterEntry;
  readonly ca: string | undefined;
  readonly env: NodeJS.ProcessEnv;
}

const optionalText = z.nullish(z.string());
const execCredentialSchema = z.object({
  status: z.object({
    token: optionalText,
    clientCertificateData: optionalText,
    clientKeyData: optionalText,
    expirationTimestamp: optionalText,
  }),
});

/** Long enough for a sign-in in a browser. */
const pluginTimeoutMs = 300_000;

/** Credentials from a client-go credential plugin, kept until they expire or the server refuses them. */
export function execCredentials(plugin: Located<ExecEntry>, context: PluginContext): Credentials {
  return cachedCredentials(async () => {
    const status = parseExecCredential(await runPlugin(plugin, context));
    if (!status?.token && !(status?.clientCertificateData && status.clientKeyData)) {
      throw new Error(`credential plugin ${plugin.command} printed no ExecCredential with a token or a certificate`);
    }
    const { token, clientCertificateData, clientKeyData } = status;
    const pair = clientCertificateData && clientKeyData ? { cert: clientCertificateData, key: clientKeyData } : {};
    return {
      credential: { authorization: token ? `Bearer ${token}` : undefined, ...pair },
      expiresAtMs: Date.parse(status.expirationTimestamp ?? "") || Number.POSITIVE_INFINITY,
    };
  });
}

/** Swallows the parser's error, which would quote the output. */
function parseExecCredential(output: string): z.infer<typeof execCredentialSchema>["status"] | undefined {
  try {
    return z.parse(execCredentialSchema, JSON.parse(output)).status;
  } catch {
    return undefined;
  }
}

async function runPlugin(plugin: Located<ExecEntry>, { cluster, ca, env }: PluginContext): Promise<string> {
  const interactive = plugin.interactiveMode !== "Never" && process.stdin.isTTY === true;
  if (plugin.interactiveMode === "Always" && !interactive) {
    throw new Error(`credential plugin ${plugin.command} needs a terminal (interactiveMode: Always)`);
  }
  const clusterInfo = {
    server: cluster.server,
    "tls-server-name": cluster["tls-server-name"],
    "insecure-skip-tls-verify": cluster["insecure-skip-tls-verify"],
    "certificate-authority-data": ca && Buffer.from(ca).toString("base64"),
    "proxy-url": cluster["proxy-url"],
    config: cluster.extensions?.find(({ name }) => name === "client.authentication.k8s.io/exec")?.extension,
  };
  const spec = { interactive, cluster: plugin.provideClusterInfo ? clusterInfo : undefined };
  const command = /[/\\]/.test(plugin.command) ? resolve(plugin.folder, plugin.command) : plugin.command;
  const child = spawn(command, plugin.args ?? [], {
    stdio: [interactive ? "inherit" : "ignore", "pipe", "inherit"],
    timeout: pluginTimeoutMs,
    env: {
      ...env,
      ...Object.fromEntries((plugin.env ?? []).map(({ name, value = "" }) => [name, value])),
      KUBERNETES_EXEC_INFO: JSON.stringify({ apiVersion: plugin.apiVersion, kind: "ExecCredential", spec }),
    },
  });
  const [output, [code, signal]] = await Promise.all([text(child.stdout), once(child, "close")]).catch(
    (cause: unknown) => {
      const hint = plugin.installHint ? `\n${plugin.installHint}` : "";
      throw new Error(`cannot run credential plugin ${plugin.command}: ${messageOf(cause)}${hint}`, { cause });
    },
  );
  if (code !== 0) throw new Error(`credential plugin ${plugin.command} failed (${signal ?? `exit code ${code}`})`);
  return output;
}
