import { generateKeyPairSync, randomBytes } from "node:crypto";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { issueAuthority, issueLeaf } from "../../src/runtime/certificates/issue.ts";
import { packages } from "../pinned-programs/catalog.ts";
import { etcdProgram } from "../pinned-programs/etcd.ts";
import { install } from "../pinned-programs/install.ts";
import { type Component, nodeAddress } from "./cluster.ts";

export interface Ports {
  /** Where clients on this machine connect. */
  readonly outside: number;
  readonly api: number;
  readonly etcd: number;
  readonly etcdPeer: number;
}

export function flags(values: Readonly<Record<string, string | number | boolean>>): string[] {
  return Object.entries(values).map(([name, value]) => `--${name}=${value}`);
}

export function kubeconfigText(server: string, ca: string | undefined, user: object): string {
  const cluster = { server, "certificate-authority-data": ca && Buffer.from(ca).toString("base64") };
  return JSON.stringify({
    apiVersion: "v1",
    kind: "Config",
    "current-context": "keelson",
    clusters: [{ name: "keelson", cluster }],
    users: [{ name: "keelson", user }],
    contexts: [{ name: "keelson", context: { cluster: "keelson", user: "keelson" } }],
  });
}

/** Writes the keys and kubeconfigs into `folder`, and returns etcd, the API server and the controller manager. */
export async function controlPlane(
  folder: string,
  address: string,
  ports: Ports,
  signal?: AbortSignal,
): Promise<Component[]> {
  const validity = { nowMs: Date.now(), lifetimeMs: 30 * 86_400_000 };
  const authority = await issueAuthority("keelson-test-cluster", validity);
  const hosts = ["127.0.0.1", "localhost", nodeAddress, "10.96.0.1", "kubernetes.default.svc"];
  const serving = await issueLeaf(authority, { hosts }, validity);
  const token = randomBytes(16).toString("hex");
  const files = {
    "ca.crt": authority.cert,
    "ca.key": authority.key,
    "api.crt": serving.cert,
    "api.key": serving.key,
    "accounts.key": generateKeyPairSync("rsa", { modulusLength: 2048 }).privateKey.export({
      type: "pkcs1",
      format: "pem",
    }),
    "tokens.csv": `${token},admin,admin,system:masters\n`,
    kubeconfig: kubeconfigText(`https://127.0.0.1:${ports.outside}`, authority.cert, { token }),
    "inner.kubeconfig": kubeconfigText(`https://${address}:${ports.api}`, authority.cert, { token }),
  };
  for (const [name, content] of Object.entries(files)) await writeFile(join(folder, name), content, { mode: 0o600 });

  const bin = await install(packages.controlPlane, signal);
  const [clients, peers] = [`http://127.0.0.1:${ports.etcd}`, `http://127.0.0.1:${ports.etcdPeer}`];
  const etcd = flags({
    "data-dir": "etcd",
    "unsafe-no-fsync": true,
    "listen-client-urls": clients,
    "advertise-client-urls": clients,
    "listen-peer-urls": peers,
  });
  const apiServer = flags({
    "etcd-servers": clients,
    "bind-address": address,
    "secure-port": ports.api,
    // An Endpoints object may not hold a loopback address, and without a node nothing would use it.
    ...(address === nodeAddress
      ? { "advertise-address": address }
      : { "advertise-address": nodeAddress, "endpoint-reconciler-type": "none" }),
    "tls-cert-file": "api.crt",
    "tls-private-key-file": "api.key",
    "client-ca-file": "ca.crt",
    "token-auth-file": "tokens.csv",
    "authorization-mode": "RBAC",
    "enable-admission-plugins": "OwnerReferencesPermissionEnforcement",
    "service-account-key-file": "accounts.key",
    "service-account-signing-key-file": "accounts.key",
    "service-account-issuer": "https://kubernetes.default.svc",
    "service-cluster-ip-range": "10.96.0.0/16",
    "kubelet-preferred-address-types": "InternalIP",
  });
  const controllerManager = flags({
    kubeconfig: "inner.kubeconfig",
    "leader-elect": false,
    "secure-port": 0,
    "root-ca-file": "ca.crt",
    "service-account-private-key-file": "accounts.key",
    "flex-volume-plugin-dir": join(folder, "volume-plugins"),
    "kube-api-qps": 200,
    "kube-api-burst": 400,
  });
  return [
    { name: "etcd", program: await etcdProgram(signal), args: etcd },
    { name: "kube-apiserver", program: join(bin, "kube-apiserver"), args: apiServer },
    { name: "kube-controller-manager", program: join(bin, "kube-controller-manager"), args: controllerManager },
  ];
}
