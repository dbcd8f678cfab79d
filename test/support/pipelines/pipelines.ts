/** The pipelines module in this process, under the chart's RBAC rules, behind a proxy that sees what it does. */

import { locateCluster } from "../../../src/kube/config/locate.ts";
import { ConfigMap, Deployment, Secret, ServiceAccount } from "../../../src/kube/objects/kinds.ts";
import type { RbacRule } from "../../../src/kube/rbac/access-review.ts";
import { Operator } from "../../../src/modules/pipelines/api/kind.ts";
import type { OperatorStatus } from "../../../src/modules/pipelines/api/schema.ts";
import { pipelines, type Settings } from "../../../src/modules/pipelines/module.ts";
import type { OperatorOptions } from "../../../src/runtime/manager/operator.ts";
import { until } from "../../../tools/common/wait.ts";
import type { Release } from "../cluster/chart-rbac.ts";
import { admin, grant, newNamespace, type Scenario, writeKubeconfig } from "../cluster/cluster.ts";
import type { FaultProxy, RecordedRequest } from "../cluster/fault-proxy.ts";
import { metricValue, newProxy, type Running, runModule } from "../runtime/runtime.ts";

export const allVerbs = ["get", "list", "watch", "create", "patch", "delete"];

export interface OperatorFixtureOptions extends Settings, Partial<Pick<OperatorOptions, "webhooks">> {
  /** Serve only the scenario's namespace, for sources that name none. */
  readonly isScoped?: boolean;
  /** To share with another fixture. */
  readonly namespace?: string;
}

/** One scenario's namespace, and an operator that serves only that scenario's Operators. */
export class OperatorFixture {
  readonly namespace: string;
  readonly proxy: FaultProxy;
  operator: Running | undefined;
  readonly #scenario: Scenario;
  readonly #release: Release;
  readonly #options: OperatorFixtureOptions;

  private constructor(
    scenario: Scenario,
    release: Release,
    options: OperatorFixtureOptions,
    namespace: string,
    proxy: FaultProxy,
  ) {
    this.#scenario = scenario;
    this.#release = release;
    this.#options = options;
    this.namespace = namespace;
    this.proxy = proxy;
  }

  static async create(
    scenario: Scenario,
    release: Release,
    options: OperatorFixtureOptions = {},
  ): Promise<OperatorFixture> {
    const fixture = new OperatorFixture(
      scenario,
      release,
      options,
      options.namespace ?? (await newNamespace(scenario)),
      await newProxy(scenario),
    );
    await fixture.start();
    return fixture;
  }

  async start(): Promise<void> {
    const { namespace, token } = this.#release;
    const { isScoped, webhooks, namespace: _, ...settings } = this.#options;
    const defaultAccount = { namespace, name: "keelson-pipelines" };
    this.operator = await runModule(this.#scenario, namespace, () => ({}), {
      access: await locateCluster({ kubeconfig: await writeKubeconfig(this.#scenario, this.proxy.access, { token }) }),
      scope: isScoped ? [this.namespace] : "all",
      modules: [pipelines({ defaultAccount, selector: { matchLabels: { scenario: this.namespace } }, ...settings })],
      webhooks,
    });
  }

  async stop(): Promise<void> {
    await this.operator?.stop();
    this.proxy.seen.length = 0;
  }

  /** Operators are cluster-scoped, so each scenario's have names of their own. */
  nameOf(short: string): string {
    return `${this.namespace}-${short}`;
  }

  /** An account in the scenario's namespace with these rules there, as a part of a spec. */
  async account(name: string, rules: readonly RbacRule[]): Promise<object> {
    await admin.create(ServiceAccount, { metadata: { namespace: this.namespace, name } });
    if (rules.length > 0) await grant(this.namespace, name, rules);
    return { serviceAccountRef: { namespace: this.namespace, name } };
  }

  /** A source of the ConfigMaps here that have this `role` label. */
  source(role: string, more: object = {}): object {
    return {
      apiGroup: "",
      kind: "ConfigMap",
      namespace: this.namespace,
      labelSelector: { matchLabels: { role } },
      ...more,
    };
  }

  apply(short: string, controllers: readonly object[], more: object = {}): Promise<Operator> {
    const metadata = { name: this.nameOf(short), labels: { scenario: this.namespace } };
    return admin.apply(Operator, { metadata, spec: { controllers, ...more } }, { force: true });
  }

  get(short: string): Promise<Operator | undefined> {
    return admin.get(Operator, { name: this.nameOf(short) });
  }

  async delete(short: string): Promise<void> {
    await admin.delete(Operator, { name: this.nameOf(short) });
    await until("the Operator to go", async () => {
      const operator = await this.get(short);
      if (operator !== undefined) throw new Error(JSON.stringify(operator.status));
      return true;
    });
  }

  /** Waits for the status of the current spec to give this reason, with a message that matches. */
  waitForReason(
    short: string,
    reason: string,
    message = /./,
    holds: (reasons: unknown[]) => boolean = () => true,
  ): Promise<OperatorStatus> {
    return until(`Operator ${short} to be ${reason}`, async () => {
      const { metadata, status = {} } = (await this.get(short)) ?? {};
      const [ready] = status.conditions ?? [];
      if (
        ready?.observedGeneration === metadata?.generation &&
        ready?.reason === reason &&
        message.test(ready.message) &&
        holds((status.controllers ?? []).map(({ conditions }) => conditions?.[0]?.reason))
      )
        return status;
      throw new Error(JSON.stringify([status, this.operator?.log.filter(({ level }) => level === "error")]));
    });
  }

  put(name: string, role: string | undefined, data: object = {}): Promise<ConfigMap> {
    const metadata = { namespace: this.namespace, name, labels: role === undefined ? undefined : { role } };
    return admin.apply(ConfigMap, { metadata, data }, { force: true });
  }

  edit(name: string, patch: object): Promise<ConfigMap> {
    return admin.patch(ConfigMap, { namespace: this.namespace, name }, "merge", patch);
  }

  remove(name: string): Promise<boolean> {
    return admin.delete(ConfigMap, { namespace: this.namespace, name });
  }

  read(name: string): Promise<ConfigMap | undefined> {
    return admin.get(ConfigMap, { namespace: this.namespace, name });
  }

  /** Waits for a ConfigMap to have exactly this data, or with `undefined` not to exist. */
  async has(name: string, data: object | undefined): Promise<void> {
    const sorted = (value: object | undefined): string => JSON.stringify(value && Object.entries(value).sort());
    await until(
      `${name} to have ${JSON.stringify(data)}`,
      async () => {
        const found = await this.read(name);
        if (sorted(found && (found.data ?? {})) !== sorted(data)) throw new Error(JSON.stringify(found));
        return true;
      },
      { everyMs: 30 },
    );
  }

  putDeployment(name: string, annotations?: object): Promise<Deployment> {
    const template = {
      metadata: { labels: { app: name }, annotations },
      spec: { containers: [{ name: "app", image: "app:1" }] },
    };
    return admin.apply(Deployment, {
      metadata: { namespace: this.namespace, name },
      spec: { replicas: 0, selector: { matchLabels: { app: name } }, template },
    });
  }

  /** The revert records of one Operator. */
  async records(short: string): Promise<Secret[]> {
    const all = await admin.list(Secret, { namespace: this.#release.namespace });
    return all.filter(({ metadata }) => metadata.annotations?.["keelson.dev/operator-name"] === this.nameOf(short));
  }

  /** Its writes as an Operator's account. */
  writes(): RecordedRequest[] {
    return this.proxy.seen.filter(({ isWrite, as, query }) => isWrite && as !== undefined && !query.has("dryRun"));
  }

  /** Those of them that landed on a pod template. Others can read a write before its answer has come back. */
  async rollouts(): Promise<RecordedRequest[]> {
    await until("the writes to be answered", () => this.writes().every(({ status, open }) => status || !open));
    return this.writes().filter(({ status, body }) => status === 200 && JSON.parse(body).spec?.template !== undefined);
  }

  async metric(name: string, labels = ""): Promise<number> {
    return metricValue((await this.operator?.metrics()) ?? "", `keelson_pipeline_${name}`, labels);
  }

  /** Resolves once targets have been looked at this many times, and found to need no write. */
  async skipped(count: number): Promise<void> {
    await until(`${count} skipped writes`, async () => (await this.metric("skipped_writes_total")) >= count);
  }
}

/** Gives a row the namespace and the name, with `suffix`, of the object that it comes from. */
export function namedAfterSource(suffix = "-copy"): object {
  return { namespace: "$.metadata.namespace", name: { "@concat": ["$.metadata.name", suffix] } };
}
