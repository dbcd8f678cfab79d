import { afterAll, expect, test } from "vitest";
import { helm, newNamespace } from "../../support/cluster/cluster.ts";
import { Chaos, type Counts } from "../../support/redkey/chaos.ts";
import { installForRedkeys, redkeyIn } from "../../support/redkey/redkey-operator.ts";

const { seeds, minutes } = JSON.parse(process.env.KEELSON_CHAOS);
const results: Record<string, Counts> = {};

// One at a time, since a drain moves the pods of every Redkey on the node.
test.for(seeds)("chaos with seed %i ends Healthy", { timeout: (minutes + 15) * 60_000 }, async (seed, t) => {
  const namespace = await newNamespace(t);
  await installForRedkeys(namespace, "logLevel=debug");
  t.onTestFinished(() => helm(["uninstall", "keelson", "-n", namespace]));
  const chaos = new Chaos(redkeyIn(t, namespace, `seed-${seed}`), seed);
  await chaos.start(t);
  for (const endMs = Date.now() + minutes * 60_000; Date.now() < endMs; ) {
    const { what, unexpectedLosses } = await chaos.round();
    expect(unexpectedLosses, `writes lost by ${what}`).toBe(0);
  }
  results[`${seed}: ${chaos.description}`] = chaos.counts;
});

afterAll(() => {
  const total = {};
  for (const [name, count] of Object.values(results).flatMap(Object.entries)) total[name] = (total[name] ?? 0) + count;
  for (const [run, counts] of Object.entries({ ...results, total })) console.log(run, JSON.stringify(counts));
});
