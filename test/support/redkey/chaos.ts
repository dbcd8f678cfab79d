/** Random operations on a Redkey under writes, each with a fault at up to three random moments. The seed fixes all choices. */

import assert from "node:assert/strict";
import { setTimeout as pause } from "node:timers/promises";
import { Redkey } from "../../../src/modules/redkey/api/kind.ts";
import { until } from "../../../tools/common/wait.ts";
import { serverImages } from "../../../tools/image/redis.ts";
import { admin, cli, type Scenario } from "../cluster/cluster.ts";
import { drain, nodeNames, uncordon } from "../cluster/nodes.ts";
import { type RandomInt, seededRandom } from "../common/seeded-random.ts";
import { ChaosSecurity } from "./chaos-security.ts";
import { cutOff, deletePods, killable, killOperator, overfill, superviseOperator } from "./faults.ts";
import { ObjectStore } from "./object-store.ts";
import { RedkeyFixture } from "./redkey-fixture.ts";

export type Counts = Record<string, number>;

const kinds = [
  { where: "memory", replicas: 1 },
  { where: "volumes", replicas: 1 },
  { where: "volumes", replicas: 0 },
  { where: "memory", replicas: 0 },
] as const;
const engines = ["valkey", "redis8", "redis7"] as const;
/** An upgrade of a large cluster takes minutes, so small ones come up more often. */
const sizes = [3, 3, 3, 4, 4, 4, 5, 5, 6, 7, 8, 9, 10];
const operations = [
  "scale",
  "scale",
  "upgrade",
  "rotation",
  "drain",
  "drain",
  "fill",
  "tls",
  "renewal",
  "userRotation",
  "backup",
] as const;
type Operation = (typeof operations)[number];
const faults = ["none", "operatorKill", "podDeletion", "podKill", "cut", "operatorAndPodKill", "drain"] as const;
type Fault = (typeof faults)[number];
/** These faults touch no server, so a loss during a drain or a fill is never expected. */
const operatorFaults = ["none", "operatorKill"] as const;
const killingFaults: readonly Fault[] = ["podKill", "operatorAndPodKill"];
const memoryLimitMiB = 128;
/** Enough for the largest cluster and the extra pods of an upgrade or a drain. */
const spareVolumes = 24;

export class Chaos {
  readonly counts: Counts = {};
  readonly #redkey: RedkeyFixture;
  readonly #seed: number;
  readonly #kind: (typeof kinds)[number];
  readonly #engine: (typeof engines)[number];
  readonly #roll: RandomInt;
  /** Counts new versions and passwords, so that each differs from the last. */
  #edits = 0;
  #primaries: number;
  #replicas: number;
  readonly #isReplication: boolean;
  readonly #security: ChaosSecurity;
  /** What must hold once the round's faults are over. */
  #check: (() => Promise<void>) | undefined;

  constructor(redkey: RedkeyFixture, seed: number) {
    this.#redkey = redkey;
    this.#seed = seed;
    this.#roll = seededRandom(`${seed}`);
    this.#kind = kinds[seed % kinds.length] ?? kinds[0];
    this.#engine = engines[seed % engines.length] ?? engines[0];
    this.#isReplication = Math.floor(seed / 12) % 2 === 1;
    this.#primaries = this.#isReplication ? 1 : 3;
    this.#replicas = this.#isReplication ? 1 : this.#kind.replicas;
    this.#security = new ChaosSecurity(redkey);
  }

  get description(): string {
    const mode = this.#isReplication ? "replication mode" : `${this.#replicas} replicas`;
    return `${this.#engine} in ${this.#kind.where}, ${mode}`;
  }

  async start(scenario: Scenario): Promise<void> {
    const redkey = this.#redkey;
    const [{ where }, replicas] = [this.#kind, this.#replicas];
    await superviseOperator(redkey);
    redkey.password = "first";
    await redkey.create({
      image: serverImages[this.#engine],
      mode: this.#isReplication ? "replication" : "cluster",
      primaries: this.#primaries,
      replicasPerPrimary: replicas,
      ...(await this.#security.start(this.#roll(2) === 0)),
      backups: { s3: await (await ObjectStore.start(redkey)).settingsFor(redkey) },
      resources: { requests: { cpu: "1m", memory: "16Mi" }, limits: { memory: `${memoryLimitMiB}Mi` } },
      auth: { ...(await redkey.storePassword(redkey.password)), overlapSeconds: 10 },
      override: killable,
      ...(await redkey.storageSpec(where, scenario, spareVolumes)),
    });
    await redkey.ready();
    await redkey.startWriter({ confirms: replicas > 0 });
  }

  /** `unexpectedLosses`: the acknowledged writes that were lost, unless the round killed a shard's only copy. */
  async round(): Promise<{ what: string; unexpectedLosses: number }> {
    const redkey = this.#redkey;
    const [{ where }, replicas] = [this.#kind, this.#replicas];
    // `overfill` writes to pod 0, which in replication mode need not be the primary.
    const operation = this.#oneOf(operations.filter((one) => one !== "fill" || !this.#isReplication));
    const fault = this.#oneOf<Fault>(operation === "drain" || operation === "fill" ? operatorFaults : faults);
    const [delayMs, pick] = [this.#roll(8000), this.#roll(1e6)];
    const isByFailover = operation === "upgrade" && replicas > 0 && this.#roll(2) === 0;
    const edit = this.#editFor(operation, isByFailover);
    const what = `${operation} ${JSON.stringify(edit)} with ${fault} after ${delayMs} ms`;
    console.log(`seed ${this.#seed}: ${what}`);
    await redkey.keepSpareVolumes(spareVolumes);
    const lossBefore = await this.#lastLossTime();
    await Promise.all([this.#operate(operation, edit, pick), this.#injectFaults(fault, delayMs, pick)]);
    await redkey.untilHealed(this.#primaries, this.#replicas);

    const { lost, acknowledged, confirmed, errors } = await redkey.readBackOnceWriting({ forgetLost: true });
    await this.#check?.();
    this.#check = undefined;
    // During a failover upgrade a shard in memory has only its primary for a while.
    const hasSingleCopies = where === "memory" && (replicas === 0 || isByFailover || operation === "tls");
    // A loss that the status does not report is always a failure.
    const killedOnlyCopy =
      killingFaults.includes(fault) && hasSingleCopies && (await this.#lastLossTime()) !== lossBefore;
    this.#count(isByFailover ? "failoverUpgrade" : operation, 1);
    this.#count(killedOnlyCopy ? "lostWithOnlyCopy" : "lostOtherwise", lost);
    Object.assign(this.counts, { acknowledged, confirmed, errors });
    return { what, unexpectedLosses: killedOnlyCopy ? 0 : lost };
  }

  #editFor(operation: Operation, isByFailover: boolean): Record<string, unknown> {
    if (operation === "upgrade")
      return { version: `${++this.#edits}`, upgradeStrategy: isByFailover ? "Failover" : "Auto" };
    if (operation === "tls")
      return { ...this.#security.toggledTls, upgradeStrategy: this.#replicas > 0 ? "Failover" : "Auto" };
    if (operation !== "scale") return {};
    if (this.#isReplication) {
      this.#replicas = this.#oneOf([1, 2, 3].filter((count) => count !== this.#replicas));
      return { replicasPerPrimary: this.#replicas };
    }
    this.#primaries = this.#oneOf(sizes.filter((count) => count !== this.#primaries));
    return { primaries: this.#primaries };
  }

  #operate(operation: Operation, edit: Record<string, unknown>, pick: number): Promise<void> {
    switch (operation) {
      case "scale":
      case "upgrade":
        return this.#redkey.edit(edit);
      case "rotation":
        return this.#rotate();
      case "tls":
        return this.#security.toggleTls(edit);
      case "renewal":
        return this.#security.renewAuthority();
      case "userRotation":
        return this.#security.rotateUser(`user's password ${++this.#edits}`);
      case "backup":
        return this.#backUp();
      case "drain":
        return this.#drain(pick);
      case "fill":
        return this.#fill();
    }
  }

  /** The backup must have every key that was acknowledged before it began. */
  async #backUp(): Promise<void> {
    const redkey = this.#redkey;
    const readFrom = await redkey.markWrites();
    const { code, stdout, stderr } = await cli(["redkey", "backup", redkey.name, "-n", redkey.namespace, "-o=json"]);
    assert.equal(code, 0, stderr);
    this.#check = async (): Promise<void> => {
      const copy = new RedkeyFixture(redkey.namespace, `copy-${++this.#edits}`);
      const restoreFrom = { backup: JSON.parse(stdout).name };
      await copy.create({ mode: "standalone", primaries: 1, image: serverImages[this.#engine], restoreFrom });
      await copy.ready();
      assert.equal((await readFrom(copy)).lost, 0, "the backup lacks keys");
      await copy.remove();
    };
  }

  /** The operator's pod stays, since another fault may be about to kill its process. */
  async #drain(pick: number): Promise<void> {
    const node = nodeNames[pick % nodeNames.length] ?? "";
    try {
      await drain(node, { selector: this.#redkey.selector, timeoutSeconds: 600 });
    } finally {
      await uncordon(node);
    }
  }

  /** A full server refuses writes, says so and keeps running. It takes writes again once keys are deleted. */
  async #fill(): Promise<void> {
    const redkey = this.#redkey;
    const podIdentities = await redkey.podIdentities();
    const free = await overfill(redkey, memoryLimitMiB);
    await redkey.untilCondition("Writable", "False", "MemoryFull");
    await free();
    await redkey.untilCondition("Writable", "True");
    assert.deepEqual(await redkey.podIdentities(), podIdentities, "a server restarted while it was full");
  }

  /** As an application would: it changes over once every server takes the new password. */
  async #rotate(): Promise<void> {
    const redkey = this.#redkey;
    const password = `password ${++this.#edits}`;
    await redkey.storePassword(password);
    redkey.password = password;
    const isTaken = async (): Promise<boolean> =>
      (await redkey.cliOnEveryPod("ping")).every((reply) => reply === "PONG");
    await until("the new password", isTaken, { timeoutMs: 240_000, everyMs: 1000 });
    await redkey.usePassword(password);
  }

  /** Injects the fault once, and up to twice more while the operation lasts. */
  async #injectFaults(fault: Fault, delayMs: number, pick: number): Promise<void> {
    for (let attempt = 1; attempt <= 3 && fault !== "none"; attempt++) {
      await pause(attempt === 1 ? delayMs : 5000 + delayMs);
      if (attempt > 1 && (await admin.get(Redkey, this.#redkey))?.status?.phase === "Ready") return;
      if (fault === "operatorKill" || fault === "operatorAndPodKill") await killOperator(this.#redkey);
      if (fault === "drain") await this.#drain(pick * attempt);
      // The operation may take the chosen pod away first, and then the choice is made again.
      else if (fault !== "operatorKill")
        await until("a pod to strike", () => this.#disruptPod(fault, pick * attempt), {
          timeoutMs: 240_000,
          everyMs: 1000,
        });
      this.#count(fault === "drain" ? "drainDuringOperation" : fault, 1);
    }
  }

  /** In a cluster with replicas it spares a shard's last copy. */
  async #disruptPod(fault: Fault, pick: number): Promise<boolean> {
    const redkey = this.#redkey;
    const running = (await redkey.pods()).filter(
      ({ metadata, status }) => status?.phase === "Running" && !metadata.deletionTimestamp,
    );
    const ordinal = Number(running[pick % running.length]?.metadata.name.split("-").at(-1));
    const info = await redkey.cli(ordinal, "info", "replication", "keyspace");
    const isLastCopy = this.#replicas > 0 && /^db0:/m.test(info) && !/state=online|master_link_status:up/.test(info);
    if (isLastCopy || !info.includes("role:")) return false;
    await (fault === "cut"
      ? cutOff(redkey, ordinal, 4 + (pick % 9))
      : deletePods(redkey, [ordinal], fault !== "podDeletion"));
    return true;
  }

  async #lastLossTime(): Promise<string | undefined> {
    const status: { phase: string; lastLoss?: { time?: string } } | undefined = (await admin.get(Redkey, this.#redkey))
      ?.status;
    return status?.lastLoss?.time;
  }

  #count(name: string, more: number): void {
    this.counts[name] = (this.counts[name] ?? 0) + more;
  }

  #oneOf<T>(choices: readonly T[]): T {
    return choices[this.#roll(choices.length)] as T;
  }
}
