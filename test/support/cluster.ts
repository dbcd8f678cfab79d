import { randomBytes } from "node:crypto";
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { ClusterAccess } from "../../src/kube/access.ts";
import { Client } from "../../src/kube/client.ts";
import { Event } from "../../src/kube/kinds.ts";
import { locateCluster } from "../../src/kube/locate.ts";
import type { Kind, KubeObject } from "../../src/kube/objects.ts";
import type { Right } from "../../src/kube/rights.ts";
import { commandsFor } from "../../tools/cluster/commands.ts";
import { kubeconfigText } from "../../tools/cluster/control-plane.ts";
import type { ImageNames } from "../../tools/image/names.ts";
import { inRepository } from "../../tools/places.ts";
import { attempt, type Result } from "../../tools/shell.ts";
import { keelson } from "./processes.ts";

/** The part of vitest's test context that helpers need. */
export interface Scenario {
  onTestFinished(cleanUp: () => unknown): void;
}

const described = process.env.KEELSON_TEST_CLUSTER;
if (described === undefined) throw new Error("no test cluster is running; use npm test or npm run test:e2e");

export const cluster: { kubeconfig: string; folder?: string; images: ImageNames; withoutWorkloads?: string } =
  JSON.parse(described);
export const access = await locateCluster(cluster);
export const admin = Client.connect(access).with({ fieldManager: "test" });
export const { kubectl, helm } = await commandsFor(cluster.kubeconfig);

/** Runs `keelson migration …` as the administrator. */
export function migration(namespace: string, ...args: string[]): Promise<Result> {
  const [node = "", main = ""] = keelson;
  return attempt(node, [main, "migration", ...args, "-n", namespace], {
    cwd: inRepository("."),
    env: { KUBECONFIG: cluster.kubeconfig },
  });
}

export function kind<T = Record<string, unknown>>(apiVersion: string, name: string): Kind<KubeObject & T> {
  return { apiVersion, kind: name };
}

export function unique(prefix: string): string {
  return `${prefix}-${randomBytes(4).toString("hex")}`;
}

export async function newNamespace(scenario: Scenario, labels?: Record<string, string>): Promise<string> {
  const name = unique("keelson-test");
  await admin.create(kind("v1", "Namespace"), { metadata: { name, labels } });
  // A control plane of our own is thrown away whole, which is much cheaper than emptying each namespace.
  if (cluster.folder === undefined) scenario.onTestFinished(() => admin.delete(kind("v1", "Namespace"), { name }));
  return name;
}

export async function scratchFolder(scenario: Scenario): Promise<string> {
  const folder = await mkdtemp(join(tmpdir(), "keelson-test-"));
  scenario.onTestFinished(() => rm(folder, { recursive: true, force: true }));
  return folder;
}

export async function tokenOf(namespace: string, account: string): Promise<string> {
  return (await kubectl(["create", "token", account, "--namespace", namespace])).trim();
}

export async function grant(
  namespace: string,
  account: string,
  rights: readonly Right[],
  accountNamespace = namespace,
): Promise<void> {
  const metadata = { namespace, name: unique(account) };
  const group = "rbac.authorization.k8s.io";
  const rules = rights.map(({ group, resource, verbs }) => ({ apiGroups: [group], resources: [resource], verbs }));
  await admin.create(kind(`${group}/v1`, "Role"), { metadata, rules });
  await admin.create(kind(`${group}/v1`, "RoleBinding"), {
    metadata,
    roleRef: { apiGroup: group, kind: "Role", name: metadata.name },
    subjects: [{ kind: "ServiceAccount", name: account, namespace: accountNamespace }],
  });
}

/** Makes a ServiceAccount with exactly these rights in its namespace, and resolves to a token for it. */
export async function newAccount(namespace: string, name: string, rights: readonly Right[]): Promise<string> {
  await admin.create(kind("v1", "ServiceAccount"), { metadata: { namespace, name } });
  await grant(namespace, name, rights);
  return tokenOf(namespace, name);
}

export async function adminToken(): Promise<string> {
  return (await access.credentials.current()).authorization?.replace("Bearer ", "") ?? "";
}

export async function writeKubeconfig(
  scenario: Scenario,
  { server, ca }: Pick<ClusterAccess, "server" | "ca">,
  user: object,
): Promise<string> {
  const path = join(await scratchFolder(scenario), "kubeconfig");
  await writeFile(path, kubeconfigText(server.origin, ca, user));
  return path;
}

export async function eventsOf(namespace: string, name: string, reason: string): Promise<Event[]> {
  const all = await admin.list(Event, { namespace });
  return all.filter((event) => event.involvedObject.name === name && event.reason === reason);
}
