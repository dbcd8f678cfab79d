/** Measures an informer's memory after relists, and checks it for leaks under many events and reconnects. */
import { fork, spawn } from "node:child_process";
import { once } from "node:events";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { ConfigMap } from "../../src/kube/objects/kinds.ts";
import { type FaultProxy, status } from "../../test/support/cluster/fault-proxy.ts";
import { until } from "../../tools/common/wait.ts";
import { youngGeneration } from "../../tools/image/images.ts";
import { packages } from "../../tools/pinned-programs/catalog.ts";
import { program } from "../../tools/pinned-programs/install.ts";
import { bundleProgram } from "../harness/bundle-program.ts";
import { type Environment, namespace, withEnvironment } from "../harness/environment.ts";
import { rssMiB } from "../harness/process-usage.ts";
import { report } from "../harness/report.ts";
import type { Settings } from "../harness/settings.ts";
import type { Sample } from "../processes/sampled-informer.ts";

interface InformerHarness {
  readonly proxy: FaultProxy;
  /** Makes `count` writes of 1 KB, cycling through `names` ConfigMaps. */
  write(count: number, names: number): Promise<void>;
  /** Starts an informer in a process of its own, and resolves to a function that samples it. */
  start(node: string): Promise<(collect?: boolean) => Promise<Sample>>;
}

async function informerHarness({
  client,
  access,
  folder,
  signal,
  newProxy,
  onEnd,
}: Environment): Promise<InformerHarness> {
  const [main, proxy, settings] = [
    await bundleProgram("sampled-informer"),
    await newProxy(),
    join(folder, "informer.json"),
  ];
  await writeFile(settings, JSON.stringify({ ...proxy.access, ...(await access.credentials.current()), namespace }));
  let serial = 0;
  const write = async (count: number, names: number): Promise<void> => {
    const end = serial + count;
    const writer = async (): Promise<void> => {
      while (serial < end) {
        const manifest = {
          metadata: { namespace, name: `item-${serial % names}` },
          data: { text: String(serial).padEnd(1024, "x") },
        };
        await (serial++ < names ? client.create(ConfigMap, manifest) : client.update(ConfigMap, manifest));
      }
    };
    await Promise.all(Array.from({ length: 16 }, writer));
  };
  const start: InformerHarness["start"] = async (execPath) => {
    const child = fork(main, [settings], {
      execPath,
      execArgv: [youngGeneration, "--expose-gc"],
    });
    onEnd(() => child.kill());
    const sample = async (collect = false): Promise<Sample> => {
      child.send(collect);
      return (await once(child, "message", { signal }))[0];
    };
    await until("the informer", async () => (await sample()).synced, { signal });
    return sample;
  };
  return { proxy, write, start };
}

async function bareRssMiB(node: string): Promise<number> {
  const child = spawn(node, ["-e", 'console.log("up"); setInterval(() => {}, 1e6)']);
  await once(child.stdout, "data");
  const rss = rssMiB({ child });
  child.kill();
  return rss;
}

/** One informer over 5,000 ConfigMaps of 1 KB, when it has synced and after eight relists. */
export function informerMemory({ signal }: Settings): Promise<void> {
  return withEnvironment(signal, async (environment) => {
    const { proxy, write, start } = await informerHarness(environment);
    await write(5000, 5000);
    for (const pinned of [packages.node20, packages.node24]) {
      const node = await program(pinned, signal);
      const [bare, sample] = [await bareRssMiB(node), await start(node)];
      const { rssMiB } = await sample();
      const figure = `${rssMiB.toFixed(1)} MiB, ${(rssMiB / bare).toFixed(2)} times bare Node.js`;
      report(`Node.js ${pinned.version}: RSS when synced`, figure, { text: "under 100 MiB", met: rssMiB < 100 });

      const before = await sample(true);
      for (let round = 0; round < 8; round += 1) await forceRelist(proxy, signal);
      const [{ rssMiB: rssAfter }, after] = [await sample(), await sample(true)];
      const growth = after.heapMiB / before.heapMiB;
      const relisted = `heap ${growth.toFixed(2)} times what it was, RSS ${rssAfter.toFixed(1)} MiB`;
      report(`Node.js ${pinned.version}: after 8 relists`, relisted, {
        text: "heap within 1.2 times",
        met: growth < 1.2,
      });
    }
  });
}

const newestWatch = (proxy: FaultProxy, signal: AbortSignal): Promise<{ end(): void }> =>
  until(
    "a watch",
    () =>
      proxy
        .watches()
        .slice(-1)
        .find((one) => one.open && one.status === 200),
    { signal, everyMs: 2 },
  );

async function forceRelist(proxy: FaultProxy, signal: AbortSignal): Promise<void> {
  const watch = await newestWatch(proxy, signal);
  const refused = new Promise<void>((resolve) => {
    proxy.rule = () => {
      proxy.rule = () => undefined;
      resolve();
      return { status: 410, body: status(410) };
    };
  });
  watch.end();
  await refused;
  await newestWatch(proxy, signal);
}

/** 100,000 events and 1,000 broken connections, in ten equal parts. The two halves are compared. */
export function informerSoak({ signal }: Settings): Promise<void> {
  return withEnvironment(signal, async (environment) => {
    const { proxy, write, start } = await informerHarness(environment);
    await write(500, 500);
    const sample = await start(await program(packages.node24, signal));
    const first = await sample();
    const samples: Sample[] = [];
    for (let part = 1; part <= 10; part += 1) {
      for (let round = 0; round < 100; round += 1) {
        await write(100, 500);
        await newestWatch(proxy, signal);
        proxy.seen.length = 0;
        proxy.reset();
      }
      await newestWatch(proxy, signal);
      await until("every event", async () => (await sample()).changes - first.changes >= part * 10_000, { signal });
      samples.push(await sample(true));
    }
    const last = samples.at(-1) ?? first;
    report("work done", `${last.changes - first.changes} events, ${last.restarts} reconnects`);
    for (const [what, field] of [
      ["heap (MiB)", "heapMiB"],
      ["RSS (MiB)", "rssMiB"],
      ["open descriptors", "descriptors"],
    ] as const) {
      const peak = (half: readonly Sample[]): number => Math.max(...half.map((one) => one[field]));
      const ratio = peak(samples.slice(5)) / peak(samples.slice(0, 5));
      const series = samples.map((one) => Number(one[field].toFixed(1))).join(" ");
      report(what, `${series}; the second half peaks at ${ratio.toFixed(2)} times the first`, {
        text: "within 1.05 times",
        met: ratio <= 1.05,
      });
    }
  });
}
