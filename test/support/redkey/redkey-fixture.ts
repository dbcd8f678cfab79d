/** A Redkey in its own namespace, with Keelson running as a pod, and checks that use only kubectl and redis-cli. */

import assert from "node:assert/strict";
import { chmod, mkdir } from "node:fs/promises";
import { join } from "node:path";
import { Pod, Secret } from "../../../src/kube/objects/kinds.ts";
import { secretText } from "../../../src/kube/objects/secret-data.ts";
import { clusterLabel, Redkey } from "../../../src/modules/redkey/api/kind.ts";
import { tlsFolder } from "../../../src/modules/redkey/api/names.ts";
import { until } from "../../../tools/common/wait.ts";
import { serverImages, writerImageName } from "../../../tools/image/redis.ts";
import { admin, kind, kubectl, type Scenario, scratchFolder } from "../cluster/cluster.ts";
import type { ClientSettings, WriteCounts } from "./writer.ts";

type Fields = Record<string, unknown>;
type Status = NonNullable<Redkey["status"]>;
type Condition = NonNullable<Status["conditions"]>[number];

export function conditionOf(status: Status | undefined, type: string): Condition | undefined {
  return status?.conditions?.find((one) => one.type === type);
}

/** Every writer's pod has this label, so that a drain can leave it alone. */
export const writerLabel = "test.keelson.dev/writer";

/** Where the keys are kept, and the replicas of each primary. */
export const shapes = [
  ["volumes", 1],
  ["memory", 1],
  ["volumes", 0],
  ["memory", 0],
] as const;

export class RedkeyFixture {
  readonly namespace: string;
  readonly name: string;
  /** What `cli` and the writer sign in with. */
  password: string | undefined;
  username: string | undefined;
  tls: ClientSettings["tls"];
  /** What the writer uses in their place, once it has started. */
  #writerSettings: ClientSettings = {};
  #hasWriter = false;
  #addVolume: (() => Promise<void>) | undefined;

  constructor(namespace: string, name = "cache") {
    this.namespace = namespace;
    this.name = name;
  }

  get #writer(): string {
    return `writer-${this.name}`;
  }

  /** The smallest manifest that a newcomer would write, and `spec`. */
  manifest(spec: Fields): Fields {
    const { namespace, name } = this;
    const given = { primaries: 3, image: serverImages.valkey, ...spec };
    return { apiVersion: Redkey.apiVersion, kind: Redkey.kind, metadata: { namespace, name }, spec: given };
  }

  async create(spec: Fields = {}): Promise<void> {
    await kubectl(["create", "-f", "-"], { input: JSON.stringify(this.manifest(spec)) });
  }

  /** Resolves once its servers are gone, so that no later drain meets them. */
  async remove(): Promise<void> {
    await this.kubectl("delete", `rk/${this.name}`, `pod/${this.#writer}`, "--ignore-not-found", "--wait=false");
    await until(`the pods of ${this.name} to go`, async () => (await this.pods()).length === 0);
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
  untilStatus(what: string, test: (status: Status) => unknown, timeoutMs = 400_000): Promise<Redkey["status"]> {
    return until(
      `${this.namespace}/${this.name} to be ${what}`,
      async () => {
        const { metadata, status } = (await admin.get(Redkey, this)) ?? {};
        if (status && status.observedGeneration === metadata?.generation && test(status)) return status;
        throw new Error(JSON.stringify(status));
      },
      { timeoutMs, everyMs: 250 },
    );
  }

  /** Resolves to the condition, once it has this status and, if one is given, this reason. */
  async untilCondition(type: string, status: "True" | "False", reason?: string): Promise<Condition | undefined> {
    const matches = (current: Status): boolean => {
      const condition = conditionOf(current, type);
      return condition?.status === status && (reason === undefined || condition.reason === reason);
    };
    return conditionOf(await this.untilStatus(`${type}=${status} ${reason ?? ""}`.trim(), matches, 60_000), type);
  }

  ready(): Promise<Redkey["status"]> {
    return this.untilStatus("Ready", ({ phase, substatus }) => phase === "Ready" && !substatus?.status);
  }

  /** The status lags a fault by a moment, so the servers themselves have to agree. */
  async untilHealed(primaries: number, replicas: number): Promise<void> {
    const check = async (): Promise<boolean> => {
      const [current, pods] = [await this.ready(), await this.pods()];
      assert.notEqual(conditionOf(current, "Evacuating")?.status, "True", JSON.stringify(current));
      assert.equal(conditionOf(current, "Healthy")?.status, "True", JSON.stringify(current));
      for (const { metadata, status } of pods) {
        assert(!metadata.deletionTimestamp, `${metadata.name} is being deleted`);
        assert.equal(current?.nodes[metadata.name]?.ip, status?.podIP, `the status lags ${metadata.name}`);
      }
      await this.expectShape(primaries, replicas);
      return true;
    };
    await until(`${this.namespace}/${this.name} to heal`, check, { timeoutMs: 240_000, everyMs: 1000 });
  }

  untilError(reason: string): Promise<Redkey["status"]> {
    return this.untilStatus(reason, ({ conditions }) =>
      conditions?.some((one) => one.type === "Error" && one.status === "True" && one.message?.startsWith(reason)),
    );
  }

  async pods(): Promise<Pod[]> {
    const pods = await admin.list(Pod, { namespace: this.namespace });
    return pods.filter(({ metadata }) => metadata.name.startsWith(`${this.name}-`));
  }

  /** For kubectl. It matches the servers' pods. */
  get selector(): string {
    return `${clusterLabel}=${this.name}`;
  }

  /** The name of each pod's node, by the name of the pod. */
  async placement(): Promise<Record<string, string | undefined>> {
    return Object.fromEntries((await this.pods()).map(({ metadata, spec }) => [metadata.name, spec.nodeName]));
  }

  /** The pods of the replicas that are on their primary's node. */
  async replicasBesidePrimary(): Promise<string[]> {
    const [status, nodeOf] = [await this.ready(), await this.placement()];
    return Object.entries(status?.nodes ?? {})
      .filter(([pod, { primary }]) => primary !== undefined && nodeOf[pod] === nodeOf[primary])
      .map(([pod]) => pod);
  }

  async #hasOnePrimary(): Promise<boolean> {
    return (await admin.get(Redkey, this))?.spec?.mode !== "cluster";
  }

  async uids(): Promise<(string | undefined)[]> {
    return (await this.pods()).map(({ metadata }) => metadata.uid);
  }

  /** Differs if any server has been replaced or restarted. */
  async podIdentities(): Promise<string[]> {
    return (await this.pods()).map(
      ({ metadata, status }) => `${metadata.uid} ${status?.containerStatuses?.[0]?.restartCount}`,
    );
  }

  cli(ordinal: number, ...args: string[]): Promise<string> {
    return this.#cli(ordinal, args);
  }

  /** Sends the commands in order, following redirects. Resolves to all their replies, errors included. */
  script(commands: readonly string[]): Promise<string> {
    return this.#cli(0, ["-c"], `${commands.join("\n")}\n`);
  }

  async #cli(ordinal: number, args: readonly string[], input?: string): Promise<string> {
    const files = { cacert: "ca.crt", cert: "peer.crt", key: "peer.key" };
    const auth = [
      ...(this.password === undefined ? [] : ["--no-auth-warning", "-a", this.password]),
      ...(this.username === undefined ? [] : ["--user", this.username]),
      ...(this.tls
        ? ["--tls", ...Object.entries(files).flatMap(([flag, name]) => [`--${flag}`, `${tlsFolder}/${name}`])]
        : []),
    ];
    const exec = ["-n", this.namespace, "exec", `--stdin=${input !== undefined}`, `${this.name}-${ordinal}`];
    return (await kubectl([...exec, "--", "redis-cli", ...auth, ...args], { input })).trim();
  }

  /** Resolves to the field of a spec that uses it. */
  async storePassword(password: string): Promise<Fields> {
    await this.storeSecret("password", { password });
    return { secret: "password" };
  }

  async storeSecret(name: string, stringData: object): Promise<void> {
    const input = JSON.stringify({
      apiVersion: "v1",
      kind: "Secret",
      metadata: { namespace: this.namespace, name },
      stringData,
    });
    await kubectl(["apply", "-f", "-"], { input });
  }

  /** What Keelson has issued for clients. */
  async issuedTls(): Promise<ClientSettings["tls"]> {
    const secret = await admin.get(Secret, {
      namespace: this.namespace,
      name: (await this.ready())?.tls?.clientSecret ?? "",
    });
    return {
      ca: secretText(secret, "ca.crt"),
      cert: secretText(secret, "tls.crt"),
      key: secretText(secret, "tls.key"),
    };
  }

  usePassword(password: string): Promise<void> {
    this.password = password;
    return this.useSettings({});
  }

  useTls(tls: ClientSettings["tls"]): Promise<void> {
    this.tls = tls;
    return this.useSettings({});
  }

  /** For the writer alone. */
  async useSettings(settings: ClientSettings): Promise<void> {
    this.#writerSettings = { ...this.#writerSettings, ...settings };
    if (this.#hasWriter) await this.#askWriter(`use?settings=${encodeURIComponent(this.#settingsText)}`);
  }

  get #settingsText(): string {
    return JSON.stringify({ password: this.password, tls: this.tls, ...this.#writerSettings });
  }

  /** The ordinals of the primaries that own slots, as the status last had them. */
  async owners(): Promise<number[]> {
    const nodes = Object.entries((await admin.get(Redkey, this))?.status?.nodes ?? {});
    return nodes.flatMap(([name, { slots }]) => (slots ? [Number(name.slice(this.name.length + 1))] : []));
  }

  async cliOnEveryPod(...args: string[]): Promise<string[]> {
    return Promise.all((await this.pods()).map((_, ordinal) => this.cli(ordinal, ...args)));
  }

  /** Its value is its name. */
  async put(key: string): Promise<void> {
    assert.equal(await this.cli(0, "-c", "set", key, key), "OK");
  }

  /** As the server's own CLI sees it. */
  async expectShape(primaries: number, replicas: number): Promise<void> {
    assert.equal((await this.pods()).length, primaries * (1 + replicas));
    if (await this.#hasOnePrimary()) {
      const roles = (await this.cliOnEveryPod("info", "replication")).join();
      assert.deepEqual(
        roles.match(/role:master\s+connected_slaves:\d+/g)?.map((text) => Number(text.split(":")[2])),
        [replicas],
        roles,
      );
      return assert.equal(roles.match(/state=online/g)?.length ?? 0, replicas, roles);
    }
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
  }

  /** With `confirms`, it follows each write with `WAIT`. */
  async startWriter({ confirms = false } = {}): Promise<void> {
    const service = `${this.name}.${this.namespace}.svc.cluster.local`;
    const seeds = (await this.pods()).map(({ metadata }) => `${metadata.name}.${service}`).join();
    const target = (await this.#hasOnePrimary()) ? `SERVICE=${service}` : `SEEDS=${seeds}`;
    const env = [target, `SETTINGS=${this.#settingsText}`, `CONFIRM=${confirms ? "yes" : ""}`];
    await this.kubectl(
      "run",
      this.#writer,
      `--labels=${writerLabel}=${this.name}`,
      `--image=${writerImageName}`,
      ...env.map((one) => `--env=${one}`),
      "--restart=Never",
    );
    this.#hasWriter = true;
    await until("the first writes", async () => (await this.readBack()).acknowledged > 100, { everyMs: 500 });
  }

  async createUnderWrites(spec: Fields): Promise<void> {
    await this.create(spec);
    await this.ready();
    // A cluster client cannot reach a server that announces no address, which would show only as a writer that never writes.
    if (spec.mode === undefined) await this.expectOwnAddresses();
    await this.startWriter();
  }

  /** Reads back once the writer has had a further write acknowledged, which shows that it found its servers again. */
  async readBackOnceWriting({ forgetLost = false } = {}): Promise<WriteCounts> {
    const acknowledged = async (): Promise<number> =>
      (await this.#askWriter<Pick<WriteCounts, "acknowledged">>("count")).acknowledged;
    const before = await acknowledged();
    await until(`a further write to ${this.name}`, async () => (await acknowledged()) > before);
    return this.readBack({ forgetLost });
  }

  /** Resolves to a function that reads the writes which are acknowledged by now from a standalone copy. */
  async markWrites(): Promise<(copy: RedkeyFixture) => Promise<WriteCounts>> {
    const { next } = await this.#askWriter<{ next: number }>("count");
    return (copy) => this.#askWriter(`copy?host=${copy.name}&below=${next}`);
  }

  takeLongestGapMs(): Promise<number> {
    return this.#askWriter("gap");
  }

  /** With `forgetLost`, keys that are lost do not count again. */
  readBack({ forgetLost = false } = {}): Promise<WriteCounts> {
    return this.#askWriter(forgetLost ? "forget" : "");
  }

  /** Each server gives clients its pod's address as its own. */
  async expectOwnAddresses(): Promise<void> {
    for (const [ordinal, { status }] of (await this.pods()).entries())
      assert.equal(/ (\S*):6379@\S+ myself/.exec(await this.cli(ordinal, "cluster", "nodes"))?.[1], status?.podIP);
  }

  async expectIntact(primaries: number, replicas: number): Promise<void> {
    await this.expectShape(primaries, replicas);
    const totals = await this.readBack();
    assert.equal(totals.lost, 0, `acknowledged keys are lost: ${JSON.stringify(totals)}`);
  }

  #askWriter<T>(route: string): Promise<T> {
    const path = `/api/v1/namespaces/${this.namespace}/pods/${this.#writer}:8080/proxy/${route}`;
    return until("the writer's answer", async () => JSON.parse(await kubectl(["get", "--raw", path])));
  }

  /** Nothing provisions volumes here, so this makes some. Resolves to the fields of a spec that uses them. */
  async volumes(scenario: Scenario, count: number, storageClassName = this.namespace): Promise<Fields> {
    const root = await scratchFolder(scenario);
    const volumes = kind("v1", "PersistentVolume");
    const classes = kind("storage.k8s.io/v1", "StorageClass");
    const metadata = { name: this.namespace };
    await admin.create(classes, { metadata, provisioner: "kubernetes.io/no-provisioner", allowVolumeExpansion: true });
    let made = 0;
    this.#addVolume = async (): Promise<void> => {
      const index = made++;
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
    };
    while (made < count) await this.#addVolume();
    return { ephemeral: false, storage: "1Gi", storageClassName };
  }

  /** A volume is not bound again once its PVC is deleted, so a long run needs new ones. In memory this does nothing. */
  async keepSpareVolumes(count: number): Promise<void> {
    if (this.#addVolume === undefined) return;
    const all = await admin.list(kind<{ spec: { claimRef?: object } }>("v1", "PersistentVolume"));
    const spare = all.filter(({ metadata, spec }) => metadata.name.startsWith(this.namespace) && !spec.claimRef);
    for (let have = spare.length; have < count; have++) await this.#addVolume();
  }

  async storageSpec(where: "volumes" | "memory", scenario: Scenario, count: number): Promise<Fields> {
    return where === "volumes" ? this.volumes(scenario, count) : {};
  }

  async names(resource: string): Promise<string[]> {
    const names = await this.kubectl("get", resource, "-o=name");
    return names.split("\n").filter((name) => name.includes(this.name) && name !== `pod/${this.#writer}`);
  }
}
