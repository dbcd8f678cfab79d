/** Which certificates a connection trusts. The rules are those of client-go. */
import { readdir, readFile } from "node:fs/promises";
import { delimiter, join } from "node:path";
import { rootCertificates } from "node:tls";
import type { ClusterAccess } from "./access.ts";

/** Where Go looks on Linux and the BSDs. Only the first file that exists counts. */
const systemFiles = [
  "/etc/ssl/certs/ca-certificates.crt",
  "/etc/pki/tls/certs/ca-bundle.crt",
  "/etc/ssl/ca-bundle.pem",
  "/etc/pki/tls/cacert.pem",
  "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",
  "/etc/ssl/cert.pem",
  "/usr/local/etc/ssl/cert.pem",
];
const systemFolders = ["/etc/ssl/certs", "/etc/pki/tls/certs"];

let system: { readonly variables: string; readonly roots: Promise<string[]> } | undefined;

/** Each certificate of a PEM text. Given them one by one, Node skips a damaged one instead of all that follow it. */
export function certificatesIn(pem: string): string[] {
  return pem.match(/-----BEGIN ((?:TRUSTED |X509 )?CERTIFICATE)-----[^-]+-----END \1-----/g) ?? [];
}

/** The server's own authorities if any are configured, and else the system's. */
export async function trustedCasOf({ ca, caFile }: Pick<ClusterAccess, "ca" | "caFile">): Promise<string[]> {
  if (ca === undefined) return systemRoots();
  const current = await certificatesAt(caFile);
  const authorities = current.length > 0 ? current : certificatesIn(ca);
  if (authorities.length === 0) throw new Error(`${caFile ?? "its certificate authority"} holds no PEM certificate`);
  return authorities;
}

/** They are read once, since there are hundreds of files. */
export function systemRoots(): Promise<string[]> {
  const { SSL_CERT_FILE, SSL_CERT_DIR, NODE_EXTRA_CA_CERTS } = process.env;
  const variables = JSON.stringify([SSL_CERT_FILE, SSL_CERT_DIR, NODE_EXTRA_CA_CERTS]);
  if (system?.variables !== variables) system = { variables, roots: readSystemRoots(process.env) };
  return system.roots;
}

async function readSystemRoots(env: NodeJS.ProcessEnv): Promise<string[]> {
  const { SSL_CERT_FILE, SSL_CERT_DIR, NODE_EXTRA_CA_CERTS } = env;
  const bundles = await Promise.all((SSL_CERT_FILE ? [SSL_CERT_FILE] : systemFiles).map(certificatesAt));
  const roots = bundles.find((bundle) => bundle.length > 0) ?? [];
  for (const folder of SSL_CERT_DIR ? SSL_CERT_DIR.split(delimiter) : systemFolders)
    for (const name of await readdir(folder).catch(() => [])) roots.push(...(await certificatesAt(join(folder, name))));
  // On macOS and Windows the system's store is not in these files, and a slim image has none.
  const hasStore = !["darwin", "win32"].includes(process.platform) && (roots.length > 0 || SSL_CERT_FILE);
  return [
    ...new Set([...roots, ...(hasStore ? [] : rootCertificates), ...(await certificatesAt(NODE_EXTRA_CA_CERTS))]),
  ];
}

async function certificatesAt(path: string | undefined): Promise<string[]> {
  return path ? readFile(path, "utf8").then(certificatesIn, () => []) : [];
}
