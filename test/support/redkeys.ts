/** A Redkey in a namespace of its own, with Keelson as a pod beside it, and the means to judge it from outside. */
import { chmod, mkdir } from "node:fs/promises";
import { join } from "node:path";
import { expect } from "vitest";
import { Pod } from "../../src/kube/kinds.ts";
import { Redkey } from "../../src/modules/redkey/kind.ts";
import { serverImages, writerImageName } from "../../tools/image/redis.ts";
import { until } from "../../tools/wait.ts";
import { admin, kind, kubectl, newNamespace, type Scenario, scratchFolder } from "./cluster.ts";
import { installKeelson } from "./installed.ts";

type Fields = Record<string, unknown>;

export class Installation {
  readonly namespace: string;
  readonly name: string;

  constructor(namespace: string, name = "cache") {
    this.namespace = namespace;
    this.name = name;
  }

  manifest(spec: Fields): Fields {
    const { namespace, name } = this;
    const given = { primaries: 3, ephemeral: true, purgeKeysOnRebalance: false, image: serverImages.valkey, ...spec };
    return { apiVersion: Redkey.apiVersion, kind: Redkey.kind, metadata: { namespace, name }, spec: given };
  }

  async create(spec: Fields = {}): Promise<void> {
    await kubectl(["create", "-f", "-"], { input: JSON.stringify(this.manifest(spec)) });
  }

  async edit(spec: Fields): Promise<void> {
    await this.kubectl("patch", "rk", this.name, "--type=merge", "-p", JSON.stringify({ spec }));
  }

  async change(spec: Fields): Promise<void> {
    await this.edit(spec);
    await this.ready();
  }

  kubectl(...args: string[]): Promise<string> {
    return kubectl(["-n", this.namespace, ...args]);
  }

  /** Resolves to the status, once it is of the current generation and passes the test. */
  reaches(what: string, test: (status: NonNullable<Redkey["status"]>) => unknown): Promise<Redkey["status"]> {
    return until(
      `${this.namespace}/${this.name} to be ${what}`,
      async () => {
        const { metadata, status } = (await admin.get(Redkey, this)) ?? {};
        if (status && status.observedGeneration === metadata?.generation && test(status)) return status;
        throw new Error(JSON.stringify(status));
      },
      { timeoutMs: 240_000 },
    );
  }

  ready(): Promise<Redkey["status"]> {
    return this.reaches("Ready", ({ phase, substatus }) => phase === "Ready" && !substatus?.status);
  }

  fails(reason: string): Promise<Redkey["status"]> {
    return this.reaches(reason, ({ conditions }) =>
      conditions?.some((one) => one.type === "Error" && one.status === "True" && one.message?.startsWith(reason)),
    );
  }

  async pods(): Promise<Pod[]> {
    const pods = await admin.list(Pod, { namespace: this.namespace });
    return pods.filter(({ metadata }) => metadata.name.startsWith(`${this.name}-`));
  }

  /** Differs if any server has been replaced or restarted. */
  async lives(): Promise<string[]> {
    return (await this.pods()).map(
      ({ metadata, status }) => `${metadata.uid} ${status?.containerStatuses?.[0]?.restartCount}`,
    );
  }

  async cli(ordinal: number, ...args: string[]): Promise<string> {
    return (await this.kubectl("exec", `${this.name}-${ordinal}`, "--", "redis-cli", ...args)).trim();
  }

  async everywhere(...args: string[]): Promise<string[]> {
    return Promise.all((await this.pods()).map((_, ordinal) => this.cli(ordinal, ...args)));
  }

  /** Its value is its name. */
  async put(key: string): Promise<void> {
    expect(await this.cli(0, "-c", "set", key, key)).toBe("OK");
  }

  /** As the server's own CLI sees it. */
  async expectShape(primaries: number, replicas: number): Promise<void> {
    const report = await this.cli(0, "--cluster", "check", "127.0.0.1:6379");
    expect(report).toContain("All nodes agree about slots configuration");
    expect(report).toContain("All 16384 slots covered");
    const shards = [...report.matchAll(/\| (\d+) slots \| (\d+) (?:slaves|replicas)/g)];
    expect(shards.map(([, , count]) => Number(count))).toEqual(Array(primaries).fill(replicas));
    for (const [, slots] of shards) expect(Math.abs((Number(slots) * primaries) / 16_384 - 1)).toBeLessThan(0.02);
    expect(await this.pods()).toHaveLength(primaries * (1 + replicas));
  }

  async startWriter(): Promise<void> {
    const seeds = (await this.pods())
      .map(({ metadata }) => `${metadata.name}.${this.name}.${this.namespace}.svc.cluster.local`)
      .join();
    await this.kubectl("run", "writer", `--image=${writerImageName}`, `--env=SEEDS=${seeds}`, "--restart=Never");
    await until("the first writes", async () => (await this.readBack()).acknowledged > 100);
  }

  readBack(): Promise<{ acknowledged: number; lost: number; errors: number }> {
    const path = `/api/v1/namespaces/${this.namespace}/pods/writer:8080/proxy/`;
    return until("the writer's answer", async () => JSON.parse(await kubectl(["get", "--raw", path])));
  }

  async expectIntact(primaries: number, replicas: number): Promise<void> {
    await this.expectShape(primaries, replicas);
    expect(await this.readBack()).toMatchObject({ lost: 0 });
  }

  /** Nothing provisions volumes here, so this makes some. Resolves to the fields of a spec that uses them. */
  async volumes(scenario: Scenario, count: number, storageClassName = this.namespace): Promise<Fields> {
    const root = await scratchFolder(scenario);
    const volumes = kind("v1", "PersistentVolume");
    const classes = kind("storage.k8s.io/v1", "StorageClass");
    const metadata = { name: this.namespace };
    await admin.create(classes, { metadata, provisioner: "kubernetes.io/no-provisioner", allowVolumeExpansion: true });
    for (let index = 0; index < count; index++) {
      const path = join(root, `${index}`);
      await mkdir(path);
      await chmod(path, 0o777);
      const spec = {
        storageClassName,
        capacity: { storage: "10Gi" },
        accessModes: ["ReadWriteOnce"],
        hostPath: { path },
      };
      const volume = await admin.create(volumes, { metadata: { name: `${this.namespace}-${index}` }, spec });
      scenario.onTestFinished(() => admin.delete(volumes, volume.metadata).then(() => undefined));
    }
    return { ephemeral: false, storage: "1Gi", storageClassName };
  }

  async names(resource: string): Promise<string[]> {
    const names = await this.kubectl("get", resource, "-o=name");
    return names.split("\n").filter((name) => name.includes(this.name));
  }
}

export async function withRedkey(scenario: Scenario): Promise<Installation> {
  const namespace = await newNamespace(scenario);
  await installKeelson(namespace, "migrations.enabled=false,redkey.enabled=true,accountPolicy=Off");
  scenario.onTestFinished(() => kubectl(["delete", "-n", namespace, "rk,deployments,pods", "--all", "--wait=false"]));
  return new Installation(namespace);
}
