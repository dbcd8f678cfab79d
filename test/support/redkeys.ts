/** A Redkey in a namespace of its own, with Keelson as a pod beside it, and the means to judge it from outside. */
import assert from "node:assert/strict";
import { chmod, mkdir } from "node:fs/promises";
import { join } from "node:path";
import { Pod } from "../../src/kube/kinds.ts";
import { Redkey } from "../../src/modules/redkey/kind.ts";
import { serverImages, writerImageName } from "../../tools/image/redis.ts";
import { until } from "../../tools/wait.ts";
import { admin, kind, kubectl, newNamespace, type Scenario, scratchFolder } from "./cluster.ts";
import { installKeelson } from "./installed.ts";
import type { Tally } from "./redkey-writer.ts";

type Fields = Record<string, unknown>;

/** Where the keys are kept, and the replicas of each primary. */
export const shapes = [
  ["volumes", 1],
  ["memory", 1],
  ["volumes", 0],
  ["memory", 0],
] as const;

export class Installation {
  readonly namespace: string;
  readonly name: string;
  /** What `cli` and the writer sign in with. */
  password: string | undefined;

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
      { timeoutMs: 400_000, everyMs: 250 },
    );
  }

  ready(): Promise<Redkey["status"]> {
    return this.reaches("Ready", ({ phase, substatus }) => phase === "Ready" && !substatus?.status);
  }

  /** The status lags a fault by a moment, so the servers themselves have to agree. */
  async heals(primaries: number, replicas: number): Promise<void> {
    const check = async (): Promise<boolean> => {
      await this.expectShape(primaries, replicas);
      const [{ nodes = {}, conditions = [] } = {}, pods] = [await this.ready(), await this.pods()];
      assert(
        pods.every(({ metadata, status }) => !metadata.deletionTimestamp && nodes[metadata.name]?.ip === status?.podIP),
      );
      return conditions.some(({ type, status }) => type === "Healthy" && status === "True");
    };
    await until(`${this.namespace}/${this.name} to heal`, check, { timeoutMs: 240_000, everyMs: 1000 });
    await this.expectShape(primaries, replicas);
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
    const auth = this.password === undefined ? [] : ["--no-auth-warning", "-a", this.password];
    return (await this.kubectl("exec", `${this.name}-${ordinal}`, "--", "redis-cli", ...auth, ...args)).trim();
  }

  /** Resolves to the field of a spec that uses it. */
  async storePassword(password: string): Promise<Fields> {
    const metadata = { namespace: this.namespace, name: "password" };
    const input = JSON.stringify({ apiVersion: "v1", kind: "Secret", metadata, stringData: { password } });
    await kubectl(["apply", "-f", "-"], { input });
    return { secret: metadata.name };
  }

  async usePassword(password: string): Promise<void> {
    this.password = password;
    await this.#askWriter(`password?is=${encodeURIComponent(password)}`);
  }

  /** The ordinals of the primaries that own slots, as the status last had them. */
  async owners(): Promise<number[]> {
    const nodes = Object.entries((await admin.get(Redkey, this))?.status?.nodes ?? {});
    return nodes.flatMap(([name, { slots }]) => (slots ? [Number(name.slice(this.name.length + 1))] : []));
  }

  async everywhere(...args: string[]): Promise<string[]> {
    return Promise.all((await this.pods()).map((_, ordinal) => this.cli(ordinal, ...args)));
  }

  /** Its value is its name. */
  async put(key: string): Promise<void> {
    assert.equal(await this.cli(0, "-c", "set", key, key), "OK");
  }

  /** As the server's own CLI sees it. */
  async expectShape(primaries: number, replicas: number): Promise<void> {
    const report = await this.cli(0, "-t", "2", "--cluster", "check", "127.0.0.1:6379");
    assert.match(report, /All nodes agree about slots configuration.*All 16384 slots covered/s);
    assert.doesNotMatch(report, /WARNING|ERR/);
    const shards = [...report.matchAll(/\| (\d+) slots \| (\d+) (?:slaves|replicas)/g)];
    assert.deepEqual(
      shards.map(([, , count]) => Number(count)),
      Array(primaries).fill(replicas),
      report,
    );
    for (const [, slots] of shards) assert(Math.abs((Number(slots) * primaries) / 16_384 - 1) < 0.02, report);
    assert.equal((await this.pods()).length, primaries * (1 + replicas));
  }

  /** With `confirms`, it follows each write with `WAIT`. */
  async startWriter({ confirms = false } = {}): Promise<void> {
    const seeds = (await this.pods())
      .map(({ metadata }) => `${metadata.name}.${this.name}.${this.namespace}.svc.cluster.local`)
      .join();
    const env = [`SEEDS=${seeds}`, `PASSWORD=${this.password ?? ""}`, `CONFIRM=${confirms ? "yes" : ""}`];
    await this.kubectl(
      "run",
      "writer",
      `--image=${writerImageName}`,
      ...env.map((one) => `--env=${one}`),
      "--restart=Never",
    );
    await until("the first writes", async () => (await this.readBack()).acknowledged > 100, { everyMs: 500 });
  }

  /** With `forgets`, keys that are lost do not count again. */
  readBack({ forgets = false } = {}): Promise<Tally> {
    return this.#askWriter(forgets ? "forget" : "");
  }

  /** Each server gives clients its pod's address as its own. */
  async expectOwnAddresses(): Promise<void> {
    for (const [ordinal, { status }] of (await this.pods()).entries())
      assert.equal(/ (\S*):6379@\S+ myself/.exec(await this.cli(ordinal, "cluster", "nodes"))?.[1], status?.podIP);
  }

  async expectIntact(primaries: number, replicas: number): Promise<void> {
    await this.expectShape(primaries, replicas);
    const tally = await this.readBack();
    assert.equal(tally.lost, 0, `acknowledged keys are lost: ${JSON.stringify(tally)}`);
  }

  #askWriter<T>(route: string): Promise<T> {
    const path = `/api/v1/namespaces/${this.namespace}/pods/writer:8080/proxy/${route}`;
    return until("the writer's answer", async () => JSON.parse(await kubectl(["get", "--raw", path])));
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

  async storedIn(where: "volumes" | "memory", scenario: Scenario, count: number): Promise<Fields> {
    return where === "volumes" ? this.volumes(scenario, count) : {};
  }

  async names(resource: string): Promise<string[]> {
    const names = await this.kubectl("get", resource, "-o=name");
    return names.split("\n").filter((name) => name.includes(this.name));
  }
}

export function installForRedkeys(namespace: string, ...values: string[]): Promise<void> {
  return installKeelson(namespace, "migrations.enabled=false,redkey.enabled=true,accountPolicy=Off", ...values);
}

/** If the test fails, the operator's log and the state of the pods are printed before they go. */
export async function withRedkey(scenario: Scenario, ...values: string[]): Promise<Installation> {
  const namespace = await newNamespace(scenario);
  await installForRedkeys(namespace, ...values);
  const redkey = new Installation(namespace);
  scenario.onTestFinished(async () => {
    if (scenario.task?.result?.state === "fail") {
      console.log(await redkey.kubectl("logs", "deployment/keelson", "--tail=60").catch(String));
      console.log(await redkey.kubectl("get", "pods", "-o=wide"));
      console.log(await redkey.cli(0, "cluster", "nodes").catch(String));
    }
    await kubectl(["delete", "-n", namespace, "rk,deployments,pods", "--all", "--wait=false"]);
  });
  return redkey;
}
