/** Random operations on a Redkey under writes, each with a fault at up to three random moments. The seed fixes all choices. */
import { setTimeout as pause } from "node:timers/promises";
import { Redkey } from "../../src/modules/redkey/kind.ts";
import { serverImages } from "../../tools/image/redis.ts";
import { until } from "../../tools/wait.ts";
import { admin, eventsOf, type Scenario } from "./cluster.ts";
import { dice, type Roll } from "./dice.ts";
import { cutOff, deletePods, killable, killOperator, superviseOperator } from "./redkey-faults.ts";
import type { Installation } from "./redkeys.ts";

export type Counts = Record<string, number>;

const kinds = [
  { where: "memory", replicas: 1, purges: false },
  { where: "volumes", replicas: 1, purges: false },
  { where: "volumes", replicas: 0, purges: false },
  { where: "memory", replicas: 0, purges: true },
  { where: "memory", replicas: 1, purges: true },
] as const;
const engines = ["valkey", "redis8", "redis7"] as const;
/** An upgrade of a large cluster takes minutes, so small ones come up more often. */
const sizes = [3, 3, 3, 4, 4, 4, 5, 5, 6, 7, 8, 9, 10];
const operations = ["scale", "scale", "upgrade", "rotation"] as const;
const faults = ["none", "operatorKill", "podDeletion", "podKill", "cut", "operatorAndPodKill"] as const;
type Fault = (typeof faults)[number];

export class Chaos {
  readonly counts: Counts = {};
  readonly #redkey: Installation;
  readonly #seed: number;
  readonly #kind: (typeof kinds)[number];
  readonly #engine: (typeof engines)[number];
  readonly #roll: Roll;
  /** Counts new versions and passwords, so that each differs from the last. */
  #edits = 0;
  #primaries = 3;

  constructor(redkey: Installation, seed: number) {
    this.#redkey = redkey;
    this.#seed = seed;
    this.#roll = dice(`${seed}`);
    this.#kind = kinds[seed % kinds.length] ?? kinds[0];
    this.#engine = engines[seed % engines.length] ?? engines[0];
  }

  get description(): string {
    const { where, replicas, purges } = this.#kind;
    return `${this.#engine} in ${where}, ${replicas} replicas, purge ${purges ? "on" : "off"}`;
  }

  async start(scenario: Scenario): Promise<void> {
    const redkey = this.#redkey;
    const { where, replicas, purges } = this.#kind;
    await superviseOperator(redkey);
    redkey.password = "first";
    await redkey.create({
      image: serverImages[this.#engine],
      replicasPerPrimary: replicas,
      purgeKeysOnRebalance: purges,
      auth: { ...(await redkey.storePassword(redkey.password)), overlapSeconds: 10 },
      override: killable,
      ...(await redkey.storedIn(where, scenario, 22)),
    });
    await redkey.ready();
    await redkey.startWriter({ confirms: replicas > 0 });
  }

  /** `unexcused`: the writes that were lost and must not have been. */
  async round(): Promise<{ what: string; unexcused: number }> {
    const redkey = this.#redkey;
    const { where, replicas, purges } = this.#kind;
    const [operation, fault, delayMs, pick] = [
      this.#oneOf(operations),
      this.#oneOf(faults),
      this.#roll(8000),
      this.#roll(1e6),
    ];
    const isByFailover = operation === "upgrade" && replicas > 0 && this.#roll(2) === 0;
    const edit = this.#editFor(operation, isByFailover);
    const what = `${operation} ${JSON.stringify(edit)} with ${fault} after ${delayMs} ms`;
    console.log(`seed ${this.#seed}: ${what}`);
    const lossesBefore = await this.#shardLosses();
    const operating = operation === "rotation" ? this.#rotate() : redkey.edit(edit);
    await Promise.all([operating, this.#harass(fault, delayMs, pick)]);
    await redkey.heals(this.#primaries, replicas);

    const { lost, lostConfirmed, acknowledged, confirmed, errors } = await redkey.readBack({ forgets: true });
    const isPlanned = fault === "none" || fault === "operatorKill";
    const isDisposable = where === "memory" && replicas === 0;
    const isWipe = isDisposable && purges && operation !== "rotation";
    // During a failover upgrade a shard in memory has only its primary for a while, and the operator must own up to that.
    const hadNoCopy =
      !isPlanned && where === "memory" && (isDisposable || isByFailover) && (await this.#shardLosses()) > lossesBefore;
    const verdict = isWipe ? "wiped" : hadNoCopy ? "lostWithShard" : "lostUnconfirmed";
    this.#count(isByFailover ? "failoverUpgrade" : operation, 1);
    this.#count(verdict, lost);
    Object.assign(this.counts, { acknowledged, confirmed, errors });
    // A volume with no replica confirms nothing, so there every acknowledged write counts.
    return { what, unexcused: isWipe || hadNoCopy ? 0 : isPlanned || replicas === 0 ? lost : lostConfirmed };
  }

  #editFor(operation: (typeof operations)[number], isByFailover: boolean): Record<string, unknown> {
    if (operation === "rotation") return {};
    if (operation === "upgrade")
      return { version: `${++this.#edits}`, upgradeStrategy: isByFailover ? "Failover" : "Auto" };
    this.#primaries = this.#oneOf(sizes.filter((count) => count !== this.#primaries));
    return { primaries: this.#primaries };
  }

  /** As an application would: it changes over once every server takes the new password. */
  async #rotate(): Promise<void> {
    const redkey = this.#redkey;
    const password = `password ${++this.#edits}`;
    await redkey.storePassword(password);
    redkey.password = password;
    const isTaken = async (): Promise<boolean> => (await redkey.everywhere("ping")).every((reply) => reply === "PONG");
    await until("the new password", isTaken, { timeoutMs: 240_000, everyMs: 1000 });
    await redkey.usePassword(password);
  }

  /** Once in any case, and again while the operation lasts. */
  async #harass(fault: Fault, delayMs: number, pick: number): Promise<void> {
    for (let strike = 1; strike <= 3 && fault !== "none"; strike++) {
      await pause(strike === 1 ? delayMs : 5000 + delayMs);
      if (strike > 1 && (await admin.get(Redkey, this.#redkey))?.status?.phase === "Ready") return;
      if (fault === "operatorKill" || fault === "operatorAndPodKill") await killOperator(this.#redkey);
      // The operation may take the chosen pod away first, and then the choice is made again.
      if (fault !== "operatorKill")
        await until("a pod to strike", () => this.#strikePod(fault, pick * strike), {
          timeoutMs: 240_000,
          everyMs: 1000,
        });
      this.#count(fault, 1);
    }
  }

  /** In a cluster with replicas it spares a shard's last copy. */
  async #strikePod(fault: Fault, pick: number): Promise<boolean> {
    const redkey = this.#redkey;
    const running = (await redkey.pods()).filter(
      ({ metadata, status }) => status?.phase === "Running" && !metadata.deletionTimestamp,
    );
    const ordinal = Number(running[pick % running.length]?.metadata.name.split("-").at(-1));
    const info = await redkey.cli(ordinal, "info", "replication", "keyspace");
    const isSpared = this.#kind.replicas > 0 && /^db0:/m.test(info) && !/state=online|master_link_status:up/.test(info);
    if (isSpared || !info.includes("role:")) return false;
    await (fault === "cut"
      ? cutOff(redkey, ordinal, 4 + (pick % 9))
      : deletePods(redkey, [ordinal], fault !== "podDeletion"));
    return true;
  }

  async #shardLosses(): Promise<number> {
    return (await eventsOf(this.#redkey.namespace, this.#redkey.name, "ShardLost")).length;
  }

  #count(name: string, more: number): void {
    this.counts[name] = (this.counts[name] ?? 0) + more;
  }

  #oneOf<T>(choices: readonly T[]): T {
    return choices[this.#roll(choices.length)] as T;
  }
}
