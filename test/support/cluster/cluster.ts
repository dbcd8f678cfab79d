/** The cluster that a test runs against: its clients, and helpers for namespaces, accounts and kubeconfigs. */
import { randomBytes } from "node:crypto";
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Client } from "../../../src/kube/client/client.ts";
import type { ClusterAccess } from "../../../src/kube/config/access.ts";
import { locateCluster } from "../../../src/kube/config/locate.ts";
import { Event } from "../../../src/kube/objects/kinds.ts";
import type { Kind, KubeObject } from "../../../src/kube/objects/object.ts";
import { missingRules, type RbacRule } from "../../../src/kube/rbac/access-review.ts";
import { commandsFor } from "../../../tools/cluster/commands.ts";
import { kubeconfigText } from "../../../tools/cluster/control-plane.ts";
import { inRepository } from "../../../tools/common/paths.ts";
import { attempt, type Result } from "../../../tools/common/shell.ts";
import { until } from "../../../tools/common/wait.ts";
import type { ImageNames } from "../../../tools/image/names.ts";
import { keelson } from "../common/processes.ts";

/** The part of vitest's test context that helpers need. */
export interface Scenario {
  onTestFinished(cleanUp: () => unknown): void;
  readonly task?: { readonly result?: { readonly state: string } };
}

const clusterJson = process.env.KEELSON_TEST_CLUSTER;
if (clusterJson === undefined) throw new Error("no test cluster is running; use npm test or npm run test:e2e");

export const cluster: { kubeconfig: string; folder?: string; images: ImageNames; withoutWorkloads?: string } =
  JSON.parse(clusterJson);
export const access = await locateCluster(cluster);
export const admin = Client.connect(access).with({ fieldManager: "test" });
export const { kubectl, helm } = await commandsFor(cluster.kubeconfig);

/** Runs the built command line as the administrator. */
export function cli(args: readonly string[], input?: string): Promise<Result> {
  const [node = "", main = ""] = keelson;
  return attempt(node, [main, ...args], { input, cwd: inRepository("."), env: { KUBECONFIG: cluster.kubeconfig } });
}

export function migration(namespace: string, ...args: string[]): Promise<Result> {
  return cli(["migration", ...args, "-n", namespace]);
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

/** With no namespace, across the cluster. Resolves to the function that revokes the rules. */
export async function grant(
  namespace: string | undefined,
  account: string,
  rules: readonly RbacRule[],
  accountNamespace = namespace,
): Promise<() => Promise<void>> {
  const metadata = { namespace, name: unique(account) };
  const group = "rbac.authorization.k8s.io";
  const role = namespace === undefined ? "ClusterRole" : "Role";
  const policyRules = rules.map(({ group, resource, verbs, name }) => ({
    apiGroups: [group],
    resources: [resource],
    resourceNames: name && [name],
    verbs,
  }));
  await admin.create(kind(`${group}/v1`, role), { metadata, rules: policyRules });
  await admin.create(kind(`${group}/v1`, `${role}Binding`), {
    metadata,
    roleRef: { apiGroup: group, kind: role, name: metadata.name },
    subjects: [{ kind: "ServiceAccount", name: account, namespace: accountNamespace }],
  });
  const asAccount = admin.with({ as: `system:serviceaccount:${accountNamespace}:${account}` });
  const missing = async (): Promise<number> => (await missingRules(asAccount, rules, namespace)).length;
  await until("the RBAC rules to take effect", async () => (await missing()) === 0);
  return async () => {
    await admin.delete(kind(`${group}/v1`, `${role}Binding`), metadata);
    await until("the RBAC rules to end", async () => (await missing()) > 0);
  };
}

/** Makes a ServiceAccount with exactly these RBAC rules in its namespace, and resolves to a token for it. */
export async function newAccount(namespace: string, name: string, rules: readonly RbacRule[]): Promise<string> {
  await admin.create(kind("v1", "ServiceAccount"), { metadata: { namespace, name } });
  await grant(namespace, name, rules);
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
