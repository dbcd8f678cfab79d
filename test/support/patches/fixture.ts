/** The patches module in this process, with the chart's RBAC rules, behind a proxy that records its requests. */

import { locateCluster } from "../../../src/kube/config/locate.ts";
import { ConfigMap, Secret, ServiceAccount } from "../../../src/kube/objects/kinds.ts";
import type { RbacRule } from "../../../src/kube/rbac/access-review.ts";
import { Patch } from "../../../src/modules/patches/api/kind.ts";
import type { PatchStatus } from "../../../src/modules/patches/api/schema.ts";
import { patches, type Settings } from "../../../src/modules/patches/module.ts";
import type { OperatorOptions } from "../../../src/runtime/manager/operator.ts";
import { recordLabel } from "../../../src/runtime/target-writes/revert-records.ts";
import { until } from "../../../tools/common/wait.ts";
import type { Release } from "../cluster/chart-rbac.ts";
import { admin, grant, newNamespace, type Scenario, unique, writeKubeconfig } from "../cluster/cluster.ts";
import type { FaultProxy, RecordedRequest } from "../cluster/fault-proxy.ts";
import { newProxy, type Running, runModule } from "../runtime/runtime.ts";

export const readWrite = ["get", "list", "watch", "patch"];
export const defaultRules: readonly RbacRule[] = [
  { group: "", resource: "configmaps", verbs: readWrite },
  { group: "", resource: "secrets", verbs: readWrite },
  { group: "", resource: "services", verbs: readWrite },
  { group: "apps", resource: "deployments", verbs: readWrite },
];

export const patchType = {
  json: "application/json-patch+json",
  merge: "application/merge-patch+json",
  strategic: "application/strategic-merge-patch+json",
  apply: "application/apply-patch+yaml",
} as const;

export interface FixtureOptions extends Settings {
  /** Granted to the account `patcher`, in the scenario's namespace. */
  readonly rules?: readonly RbacRule[];
  readonly webhooks?: OperatorOptions["webhooks"];
}

/** One scenario's namespace, its account and its operator. */
export class PatchFixture {
  readonly namespace: string;
  readonly proxy: FaultProxy;
  readonly release: Release;
  operator: Running | undefined;
  /** Revokes the `rules` of the options. */
  revoke: () => Promise<void> = async () => undefined;
  readonly #scenario: Scenario;
  readonly #options: FixtureOptions;

  private constructor(
    scenario: Scenario,
    release: Release,
    options: FixtureOptions,
    namespace: string,
    proxy: FaultProxy,
  ) {
    this.#scenario = scenario;
    this.#options = options;
    this.release = release;
    this.namespace = namespace;
    this.proxy = proxy;
  }

  static async create(scenario: Scenario, release: Release, options: FixtureOptions = {}): Promise<PatchFixture> {
    const [namespace, proxy] = [await newNamespace(scenario), await newProxy(scenario)];
    const fixture = new PatchFixture(scenario, release, options, namespace, proxy);
    await admin.create(ServiceAccount, { metadata: { namespace, name: "patcher" } });
    const { rules = defaultRules } = options;
    if (rules.length > 0) fixture.revoke = await grant(namespace, "patcher", rules);
    await fixture.start();
    return fixture;
  }

  kubeconfig(): Promise<string> {
    return writeKubeconfig(this.#scenario, this.proxy.access, { token: this.release.token });
  }

  async start(): Promise<void> {
    this.operator = await runModule(this.#scenario, this.release.namespace, () => ({}), {
      access: await locateCluster({ kubeconfig: await this.kubeconfig() }),
      scope: [this.namespace],
      modules: [patches(this.#options)],
      webhooks: this.#options.webhooks,
    });
  }

  async restart(): Promise<void> {
    await this.operator?.stop();
    await this.start();
  }

  ref(kind: string, name?: string, apiVersion = "v1"): object {
    return { apiVersion, kind, namespace: this.namespace, name };
  }

  /** An entry whose target is the ConfigMap of this name. */
  entry(target: string, patchTemplate: string, more: object = {}): object {
    return { targetObjectRef: this.ref("ConfigMap", target), patchTemplate, ...more };
  }

  manifest(name: string, entries: object, more: object = {}): Patch {
    const spec = { serviceAccountRef: { name: "patcher" }, patches: entries, ...more };
    return {
      apiVersion: Patch.apiVersion,
      kind: Patch.kind,
      metadata: { namespace: this.namespace, name },
      spec,
    } as Patch;
  }

  apply(name: string, entries: object, more: object = {}): Promise<Patch> {
    return admin.apply(Patch, { ...this.manifest(name, entries, more) }, { force: true });
  }

  get(name: string): Promise<Patch | undefined> {
    return admin.get(Patch, { namespace: this.namespace, name });
  }

  async delete(name: string): Promise<void> {
    await admin.delete(Patch, { namespace: this.namespace, name });
  }

  async waitForDeletion(name: string): Promise<void> {
    await until(`Patch ${name} to go`, async () => {
      const patch = await this.get(name);
      if (patch !== undefined) throw new Error(this.#explain(patch.status));
      return true;
    });
  }

  /** Waits for the status of the current spec to give this reason and to satisfy `holds`. */
  waitForReason(
    name: string,
    reason: string,
    holds: (status: PatchStatus) => boolean = () => true,
  ): Promise<PatchStatus & { message: string }> {
    return until(`Patch ${name} to be ${reason}`, async () => {
      const { metadata, status = {} } = (await this.get(name)) ?? {};
      const ready = status.conditions?.find(({ type }) => type === "Ready");
      if (status.observedGeneration !== metadata?.generation || ready?.reason !== reason || !holds(status))
        throw new Error(this.#explain(status));
      return { ...status, message: ready.message };
    });
  }

  put(name: string, data: object = {}, metadata: object = {}): Promise<ConfigMap> {
    const object = { metadata: { namespace: this.namespace, name, ...metadata }, data };
    return admin.apply(ConfigMap, object, { force: true });
  }

  putSecret(name: string, texts: Record<string, string>): Promise<Secret> {
    const data = Object.fromEntries(Object.entries(texts).map(([key, text]) => [key, btoa(text)]));
    return admin.apply(Secret, { metadata: { namespace: this.namespace, name }, data }, { force: true });
  }

  edit(name: string, patch: object): Promise<ConfigMap> {
    return admin
      .with({ fieldManager: "someone" })
      .patch(ConfigMap, { namespace: this.namespace, name }, "merge", patch);
  }

  async data(name: string): Promise<Readonly<Record<string, string>> | undefined> {
    return (await admin.get(ConfigMap, { namespace: this.namespace, name }))?.data;
  }

  async waitForData(name: string, key: string, value: string | undefined): Promise<void> {
    await until(`${name} to have ${key}: ${value}`, async () => (await this.data(name))?.[key] === value, {
      everyMs: 30,
    });
  }

  records({ metadata }: Patch): Promise<Secret[]> {
    const labelSelector = { matchLabels: { [recordLabel]: metadata.uid } };
    return admin.list(Secret, { namespace: this.release.namespace, labelSelector });
  }

  /** The operator's requests for the object of this name. */
  requests(name: string, method = "PATCH"): RecordedRequest[] {
    return this.proxy.seen.filter(
      (seen) => seen.method === method && seen.path.endsWith(`/${name}`) && !seen.query.has("dryRun"),
    );
  }

  /** The operator's patches that the server accepted. Another client can see a write before the proxy has the answer to it. */
  async acceptedWrites(name: string): Promise<RecordedRequest[]> {
    const sent = this.requests(name);
    await until("the answers", () => sent.every(({ open, status }) => status !== undefined || !open));
    return sent.filter(({ status }) => status === 200);
  }

  /** Resolves once the operator has handled all earlier events, as shown by the status of a Patch created now. */
  async waitForIdle(): Promise<void> {
    const name = unique("marker");
    await this.apply(name, { marker: this.entry(name, "{}") });
    await until("a later Patch's status", async () => (await this.get(name))?.status);
    await this.delete(name);
  }

  #explain(status: PatchStatus | undefined): string {
    return JSON.stringify([status, this.operator?.log.filter(({ level }) => level === "error")]);
  }
}
