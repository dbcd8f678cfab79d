import { expect, test } from "vitest";
import { rssMiB } from "../../../bench/harness/process-usage.ts";
import { pause } from "../../../src/kube/async/timing.ts";
import { until } from "../../../tools/common/wait.ts";
import { cli } from "../../support/cluster/cluster.ts";
import { seededRandom } from "../../support/common/seeded-random.ts";
import { newProxy } from "../../support/runtime/runtime.ts";
import { heapSamples, minimumOfEachPart } from "./heap.ts";
import { faultInjectors } from "./injectors.ts";
import { takeMutatedWrites } from "./mutated-namespaces.ts";
import { OperatorReplicas } from "./operator-replicas.ts";
import { WorkloadRunner } from "./workload-runner.ts";
import * as modules from "./workloads.ts";

const { seeds, minutes } = JSON.parse(process.env.KEELSON_CHAOS);
const [seed, halfMs] = [seeds[0], minutes * 30_000];

test("every module converges through faults, and harms nothing", { timeout: (minutes + 15) * 60_000 }, async (t) => {
  const proxy = await newProxy(t);
  const operators = await OperatorReplicas.prepare(t, proxy, "rollback.example.com");
  t.onTestFailed(() =>
    console.log(operators.exitReasons, ...operators.replicas.map(({ stderr }) => stderr.slice(-6000))),
  );
  operators.start(2);
  const workloads = await Promise.all(
    Object.entries(modules).map(async ([name, start]) => [name, await start(t, seededRandom(`${seed} ${name}`))]),
  );
  const working = new AbortController();
  const runner = new WorkloadRunner(
    workloads.map(([, workload]) => workload),
    working.signal,
  );
  t.onTestFinished(() => working.abort());

  const randomInt = seededRandom(`${seed} strikes`);
  const faults = faultInjectors(operators, proxy, runner, randomInt);
  const faultCounts = {};
  /** Every fault is injected once before any repeats. Resolves to the first replica's RSS after each. */
  async function injectForHalfTheRun(names) {
    const [sizesMiB, waiting] = [[], []];
    for (const endMs = Date.now() + halfMs; Date.now() < endMs; ) {
      if (waiting.length === 0) waiting.push(...names);
      const [name] = waiting.splice(randomInt(waiting.length), 1);
      console.log(new Date().toISOString(), name);
      await faults[name]();
      faultCounts[name] = (faultCounts[name] ?? 0) + 1;
      proxy.seen.length = 0;
      await pause(4000 + randomInt(12_000), undefined);
      if (operators.replicas.length === 1) sizesMiB.push(Math.round(rssMiB(operators.replicas[0])));
    }
    return sizesMiB;
  }
  await injectForHalfTheRun(Object.keys(faults));
  // A leader that loses its Lease exits, which would hide a leak. So the second half has one process throughout.
  await operators.stop();
  operators.start(1);
  await operators.replicas[0].logged("ready");
  const exitReasons = [...operators.exitReasons];
  const heap = heapSamples(operators.replicas[0], working.signal);
  const sizesMiB = await injectForHalfTheRun(Object.keys(faults).filter((name) => name !== "leader killed"));
  working.abort();

  const steps = await runner.ended;
  const heapFloorsMiB = minimumOfEachPart(await heap, 5);
  const faultsEndedMs = Date.now();
  const results = await Promise.all(workloads.map(async ([name, { verify }]) => [name, await verify()]));
  await until("all to be ready", async () => {
    const { stdout } = await cli(["status", "-A", "-o=json"]);
    return expect(JSON.parse(stdout).filter(({ state }) => state !== "Ready")).toEqual([]) ?? true;
  });
  const convergedSeconds = (Date.now() - faultsEndedMs) / 1000;
  let mutatedWrites = takeMutatedWrites().length;
  await until("10 s without a write", async () => {
    await pause(10_000, undefined);
    const writes = takeMutatedWrites();
    mutatedWrites += writes.length;
    return expect(writes).toEqual([]) ?? true;
  });
  const summary = { faultCounts, ...Object.fromEntries(results), mutatedWrites, convergedSeconds, exitReasons };
  console.log(JSON.stringify(summary, undefined, 1), `RSS in MiB after each fault of the second half: ${sizesMiB}`);
  console.log(`The least heap in MiB in each fifth of it: ${heapFloorsMiB.map((size) => size.toFixed(1))}`);

  expect(steps.filter(({ status }) => status === "rejected")).toEqual([]);
  expect(operators.exitReasons).toEqual(exitReasons);
  expect(exitReasons.filter((how) => !/^(0|SIGKILL|SIGTERM|keelson: .*)$/.test(how))).toEqual([]);
  const third = Math.ceil(sizesMiB.length / 3);
  expect(Math.max(...sizesMiB.slice(-third)) / Math.max(...sizesMiB.slice(0, -third))).toBeLessThan(1.1);
  expect(Math.min(...heapFloorsMiB.slice(-2)) / Math.min(...heapFloorsMiB.slice(1, 3))).toBeLessThan(1.1);
});
