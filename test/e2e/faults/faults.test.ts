import { expect, test } from "vitest";
import { rssMiB } from "../../../bench/harness/process-usage.ts";
import { pause } from "../../../src/kube/async/timing.ts";
import { until } from "../../../tools/wait.ts";
import { cli } from "../../support/cluster/cluster.ts";
import { dice } from "../../support/common/seeded-random.ts";
import { newProxy } from "../../support/runtime/runtime.ts";
import { heapSamples, leastOfEach } from "./heap.ts";
import { strikesOn } from "./injectors.ts";
import { takeMutatedWrites } from "./mutated-namespaces.ts";
import { Fleet } from "./operator-replicas.ts";
import { Work } from "./workload-runner.ts";
import * as modules from "./workloads.ts";

const { seeds, minutes } = JSON.parse(process.env.KEELSON_CHAOS);
const [seed, halfMs] = [seeds[0], minutes * 30_000];

test("every module converges through faults, and harms nothing", { timeout: (minutes + 15) * 60_000 }, async (t) => {
  const proxy = await newProxy(t);
  const fleet = await Fleet.prepare(t, proxy, "rollback.example.com");
  t.onTestFailed(() => console.log(fleet.endings, ...fleet.replicas.map(({ stderr }) => stderr.slice(-6000))));
  fleet.start(2);
  const workloads = await Promise.all(
    Object.entries(modules).map(async ([name, start]) => [name, await start(t, dice(`${seed} ${name}`))]),
  );
  const working = new AbortController();
  const work = new Work(
    workloads.map(([, workload]) => workload),
    working.signal,
  );
  t.onTestFinished(() => working.abort());

  const roll = dice(`${seed} strikes`);
  const strikes = strikesOn(fleet, proxy, work, roll);
  const struck = {};
  /** Each fault comes once before any comes again. Resolves to the first replica's RSS after each. */
  async function strikeForHalf(names) {
    const [sizesMiB, waiting] = [[], []];
    for (const endMs = Date.now() + halfMs; Date.now() < endMs; ) {
      if (waiting.length === 0) waiting.push(...names);
      const [name] = waiting.splice(roll(waiting.length), 1);
      console.log(new Date().toISOString(), name);
      await strikes[name]();
      struck[name] = (struck[name] ?? 0) + 1;
      proxy.seen.length = 0;
      await pause(4000 + roll(12_000), undefined);
      if (fleet.replicas.length === 1) sizesMiB.push(Math.round(rssMiB(fleet.replicas[0])));
    }
    return sizesMiB;
  }
  await strikeForHalf(Object.keys(strikes));
  // A leader that loses its Lease exits, which would hide a leak. So the second half has one process throughout.
  await fleet.stop();
  fleet.start(1);
  await fleet.replicas[0].logged("ready");
  const endings = [...fleet.endings];
  const heap = heapSamples(fleet.replicas[0], working.signal);
  const sizesMiB = await strikeForHalf(Object.keys(strikes).filter((name) => name !== "leader killed"));
  working.abort();

  const steps = await work.ended;
  const floorsMiB = leastOfEach(await heap, 5);
  const calmMs = Date.now();
  const results = await Promise.all(workloads.map(async ([name, { verify }]) => [name, await verify()]));
  await until("all to be ready", async () => {
    const { stdout } = await cli(["status", "-A", "-o=json"]);
    return expect(JSON.parse(stdout).filter(({ state }) => state !== "Ready")).toEqual([]) ?? true;
  });
  const convergedSeconds = (Date.now() - calmMs) / 1000;
  let mutatedWrites = takeMutatedWrites().length;
  await until("10 s without a write", async () => {
    await pause(10_000, undefined);
    const writes = takeMutatedWrites();
    mutatedWrites += writes.length;
    return expect(writes).toEqual([]) ?? true;
  });
  const summary = { struck, ...Object.fromEntries(results), mutatedWrites, convergedSeconds, endings };
  console.log(JSON.stringify(summary, undefined, 1), `RSS in MiB after each fault of the second half: ${sizesMiB}`);
  console.log(`The least heap in MiB in each fifth of it: ${floorsMiB.map((size) => size.toFixed(1))}`);

  expect(steps.filter(({ status }) => status === "rejected")).toEqual([]);
  expect(fleet.endings).toEqual(endings);
  expect(endings.filter((how) => !/^(0|SIGKILL|SIGTERM|keelson: .*)$/.test(how))).toEqual([]);
  const third = Math.ceil(sizesMiB.length / 3);
  expect(Math.max(...sizesMiB.slice(-third)) / Math.max(...sizesMiB.slice(0, -third))).toBeLessThan(1.1);
  expect(Math.min(...floorsMiB.slice(-2)) / Math.min(...floorsMiB.slice(1, 3))).toBeLessThan(1.1);
});
