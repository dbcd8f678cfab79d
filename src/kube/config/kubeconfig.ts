/** Turns the chosen context of a kubeconfig into a `ClusterAccess`. */
import { createReadStream } from "node:fs";
import { resolve } from "node:path";
import { createSecureContext } from "node:tls";
import { readLimitedText } from "../../formats/text.ts";
import { bearerFromFile, type ClusterAccess, type Credential, type Credentials, rereadCredentials } from "./access.ts";
import { execCredentials, type PluginContext } from "./exec-plugin.ts";
import { type Located, readUser, selectContext, type UserEntry } from "./kubeconfig-files.ts";
import { parseProxy, proxyFromEnvironment } from "./proxy.ts";

export async function accessFromKubeconfig(
  paths: readonly string[],
  context: string | undefined,
  env: NodeJS.ProcessEnv,
): Promise<ClusterAccess> {
  const { cluster, user, namespace } = await selectContext(paths, context);
  const address = cluster.server.includes("://") ? cluster.server : `https://${cluster.server}`;
  const server = URL.canParse(address) ? new URL(address) : undefined;
  if (server?.protocol !== "https:" && server?.protocol !== "http:") {
    throw new Error(`the server in ${paths.join(", ")} is not an http or https URL`);
  }
  // To ignore these would be to act with the user's own, wider permissions.
  if (!user.as && (user["as-uid"] || user["as-groups"]?.length || Object.keys(user["as-user-extra"] ?? {}).length > 0))
    throw new Error(`user "${user.name}" in ${paths.join(", ")} has as-uid, as-groups or as-user-extra, but no "as"`);
  const ca = await pem(cluster, "certificate-authority");
  const insecure = cluster["insecure-skip-tls-verify"];
  if (insecure && ca !== undefined && server.protocol === "https:") {
    const both = "both a certificate authority and insecure-skip-tls-verify";
    throw new Error(`cluster "${cluster.name}" in ${paths.join(", ")} has ${both}; remove one of them`);
  }
  const caFile = cluster["certificate-authority-data"] ? undefined : cluster["certificate-authority"];
  return {
    server,
    ca,
    caFile: caFile ? resolve(cluster.folder, caFile) : undefined,
    insecure,
    namespace,
    serverName: cluster["tls-server-name"] || undefined,
    proxy: cluster["proxy-url"] ? parseProxy(cluster["proxy-url"], "proxy-url") : proxyFromEnvironment(server, env),
    impersonate: user.as
      ? { user: user.as, uid: user["as-uid"], groups: user["as-groups"], extra: user["as-user-extra"] }
      : undefined,
    // As with kubectl, no credential travels in the clear.
    credentials:
      server.protocol === "http:"
        ? rereadCredentials(async () => ({}))
        : await credentialsOf(user, paths, { cluster, ca, env }),
  };
}

async function credentialsOf(
  user: Located<UserEntry> & { readonly name?: string },
  paths: readonly string[],
  pluginContext: PluginContext,
): Promise<Credentials> {
  // A token stands in for its file until that can be read.
  const initial = await credentialOf(user.token ? { ...user, tokenFile: undefined } : user);
  if (user.exec && initial.authorization === undefined && !(initial.cert && initial.key))
    return execCredentials({ ...user.exec, folder: user.folder }, pluginContext);
  // Requests would be anonymous.
  if (initial.cert && !initial.key && initial.authorization === undefined)
    throw new Error(`user "${user.name}" in ${paths.join(", ")} has a client-certificate, but no client-key`);
  const reread = async (): Promise<Credential> => {
    // kubectl writes a refreshed OIDC token back to the file, so that one is read from there again.
    const credential = await credentialOf(user["auth-provider"] ? await readUser(paths, user.name) : user);
    const { cert, key } = credential;
    // Refuses a certificate and a key that were read on either side of a renewal.
    if (cert !== initial.cert || key !== initial.key) createSecureContext({ cert, key });
    return credential;
  };
  return rereadCredentials(reread, initial);
}

async function credentialOf(user: Located<UserEntry>): Promise<Credential> {
  return {
    authorization: await authorizationOf(user),
    cert: await pem(user, "client-certificate"),
    key: await pem(user, "client-key"),
  };
}

async function authorizationOf(user: Located<UserEntry>): Promise<string | undefined> {
  if (user.tokenFile) return bearerFromFile(resolve(user.folder, user.tokenFile));
  if (user.token) return `Bearer ${user.token.trim()}`;
  if (user.username) return `Basic ${Buffer.from(`${user.username}:${user.password ?? ""}`).toString("base64")}`;
  const provider = user["auth-provider"];
  if (provider === undefined) return undefined;
  if (provider.name === "oidc" && provider.config?.["id-token"]) return `Bearer ${provider.config["id-token"]}`;
  throw new Error(`the kubeconfig's auth-provider "${provider.name}" holds no id-token; use an exec plugin instead`);
}

async function pem<Field extends string>(
  entry: Located<Partial<Record<Field | `${Field}-data`, string>>>,
  field: Field,
): Promise<string | undefined> {
  const { [`${field}-data`]: data, [field]: path } = entry as Record<string, string | undefined>;
  if (data) return Buffer.from(data, "base64").toString();
  if (!path) return undefined;
  // What stands here may be a key that was meant for the other field, so neither it nor the system's message is quoted.
  return readLimitedText(createReadStream(resolve(entry.folder, path)), "it").catch(
    ({ code, message }: NodeJS.ErrnoException) => {
      const shown = /^[^\n]{1,200}$/.test(path) && !path.includes("-----") ? path : "the file";
      throw new Error(`cannot read ${shown}, which the kubeconfig names as ${field} (${code ?? message})`);
    },
  );
}
