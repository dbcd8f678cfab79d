/** A namespace with Keelson and with objects of every module, for the pages of `keelson ui` to show. */
import assert from "node:assert/strict";
import { ConfigMap, Deployment, Pod, Secret, ServiceAccount } from "../../../src/kube/objects/kinds.ts";
import { Patch } from "../../../src/modules/patches/api/kind.ts";
import { Operator } from "../../../src/modules/pipelines/api/kind.ts";
import { admin, cluster, grant, helm, kubectl, type Scenario } from "../cluster/cluster.ts";
import { installKeelson } from "../cluster/installed.ts";

/** In the Secret `database`. Neither looks like a credential, so only masking by value can hide them. */
export const secretValues = { PASSWORD: "plum-tree-4711", NOTE: "walnut0815" };

const ordinaryRules = [
  { group: "", resource: "configmaps", verbs: ["get", "list", "watch", "create", "patch", "delete"] },
  { group: "", resource: "secrets", verbs: ["get", "list", "watch"] },
];

type Manifest = Parameters<typeof admin.apply<Deployment>>[1];

export class Shop {
  readonly namespace: string;

  constructor(namespace: string) {
    this.namespace = namespace;
  }

  async install(scenario: Scenario): Promise<void> {
    const { namespace } = this;
    scenario.onTestFinished(async () => {
      // Only a running operator can take its finalizers off.
      await kubectl(["delete", "operators.dcontroller.io", namespace, "--ignore-not-found"]);
      await kubectl(["delete", "-n", namespace, "rk,patches", "--all"]);
      await helm(["uninstall", "keelson", "-n", namespace, "--ignore-not-found", "--wait"]);
    });
    // With the tests' usual request of 1m, five browser tabs can starve the operator until its probes fail.
    const cpu = "resources.requests.cpu=400m";
    const modules = "clusterWide=true,patches.enabled=true,pipelines.enabled=true,redkey.enabled=true";
    await admin.create(ServiceAccount, { metadata: { namespace, name: "robot" } });
    await Promise.all([
      // Under another name, the install lacks the label by which commands look for it first.
      installKeelson(
        namespace,
        modules,
        cpu,
        "nameOverride=operator,fullnameOverride=keelson,migrations.logTail=true,accountPolicy=Off",
      ),
      grant(namespace, "robot", ordinaryRules),
      admin.create(Secret, { metadata: { namespace, name: "database" }, stringData: secretValues }),
    ]);
  }

  /** A Deployment whose pods have the Secret's values as variables. */
  workload(name: string, annotations: Readonly<Record<string, string>>, replicas = 1): Manifest {
    const { repository, tag } = cluster.images.operator;
    const container = {
      name: "app",
      image: `${repository}:${tag}`,
      command: ["node", "-e", "process.on('SIGTERM', process.exit); setInterval(() => {}, 1e6)"],
      envFrom: [{ secretRef: { name: "database" } }],
    };
    const template = {
      metadata: { labels: { app: name }, annotations },
      spec: { terminationGracePeriodSeconds: 1, containers: [container] },
    };
    const metadata = { namespace: this.namespace, name };
    return {
      apiVersion: "apps/v1",
      kind: "Deployment",
      metadata,
      spec: { replicas, selector: { matchLabels: { app: name } }, template },
    };
  }

  /** A Deployment whose migration runs `script` in Node.js, once for each `release`. */
  migrating(name: string, release: string, script: string, replicas = 1): Manifest {
    return this.workload(
      name,
      {
        "keelson.dev/migration-enabled": "true",
        "keelson.dev/migration-trigger": release,
        "keelson.dev/migration-command": JSON.stringify(["node", "-e", script]),
        "keelson.dev/migration-max-attempts": "1",
      },
      replicas,
    );
  }

  /** Sends SIGTERM to the running migration of this Deployment. */
  async signalMigration(name: string): Promise<void> {
    const pods = await admin.list(Pod, { namespace: this.namespace });
    const pod = pods.find(({ metadata }) => metadata.labels?.["job-name"]?.startsWith(name));
    const exec = ["exec", "-n", this.namespace, pod?.metadata.name ?? "", "--", "node", "-e", "process.kill(1)"];
    // The container may end, and take this command with it, before the command has exited.
    await kubectl(exec).catch((error: unknown) => assert.match(String(error), /exit code 137/));
  }

  async deploy(manifest: Manifest): Promise<void> {
    await admin.apply(Deployment, manifest);
  }

  async putConfigMap(name: string, role: string, data: Readonly<Record<string, string>> = {}): Promise<void> {
    await admin.apply(ConfigMap, { metadata: { namespace: this.namespace, name, labels: { role } }, data });
  }

  /** Copies one of the Secret's values into each ConfigMap of the role `client`, and makes a key of the other. */
  async createPatch(name: string): Promise<void> {
    const { namespace } = this;
    const entry = {
      targetObjectRef: {
        apiVersion: "v1",
        kind: "ConfigMap",
        namespace,
        labelSelector: { matchLabels: { role: "client" } },
      },
      sourceObjectRefs: [{ apiVersion: "v1", kind: "Secret", namespace, name: "database" }],
      patchTemplate: [
        "data:",
        "  password: {{ (index . 1).data.PASSWORD | b64dec }}",
        "  {{ (index . 1).data.NOTE | b64dec }}: copied",
        "  port: '{{ required \"it has no base\" (index . 0).data.base }}'",
      ].join("\n"),
    };
    await admin.create(Patch, {
      metadata: { namespace, name },
      spec: { serviceAccountRef: { name: "robot" }, patches: { credentials: entry } },
    });
  }

  /** A Patch that selects nothing. It is ready if its ServiceAccount exists. */
  async createIdlePatch(name: string, account = "robot"): Promise<void> {
    const { namespace } = this;
    const labelSelector = { matchLabels: { role: "none" } };
    const entry = {
      targetObjectRef: { apiVersion: "v1", kind: "ConfigMap", namespace, labelSelector },
      patchTemplate: "data: {}",
    };
    await admin.create(Patch, {
      metadata: { namespace, name },
      spec: { serviceAccountRef: { name: account }, patches: { entry } },
    });
  }

  /** Named after the namespace. For each enabled ConfigMap of the role `order`, it writes an invoice, by way of a view. */
  async createOperator(): Promise<void> {
    const { namespace } = this;
    const metadata = { namespace: "$.metadata.namespace", name: "$.metadata.name" };
    const parse = {
      name: "parse",
      sources: [{ apiGroup: "", kind: "ConfigMap", namespace, labelSelector: { matchLabels: { role: "order" } } }],
      pipeline: [
        { "@select": { "@eq": ["$.data.enabled", "yes"] } },
        { "@project": { metadata, count: { "@int": "$.data.count" }, literal: secretValues.PASSWORD } },
      ],
      target: { kind: "Order" },
    };
    const named = { ...metadata, name: { "@concat": ["$.metadata.name", "-invoice"] } };
    const invoice = {
      name: "invoice",
      sources: [{ kind: "Order" }],
      pipeline: [{ "@project": { metadata: named, data: { count: { "@string": "$.count" } } } }],
      target: { apiGroup: "", kind: "ConfigMap" },
    };
    await admin.create(Operator, {
      metadata: { name: namespace },
      spec: { serviceAccountRef: { namespace, name: "robot" }, controllers: [parse, invoice] },
    });
  }
}
