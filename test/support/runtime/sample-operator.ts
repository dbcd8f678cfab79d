/**
 * An operator for tests that freeze or kill a process. What it does with a ConfigMap is set by the ConfigMap's data:
 * `tick` writes to it without end, `busy` keeps its reconcile running until SIGUSR2, `cleanup` gives it a finalizer.
 */
import { once } from "node:events";
import { messageOf } from "../../../src/formats/text.ts";
import { pause } from "../../../src/kube/async/timing.ts";
import { locateCluster } from "../../../src/kube/config/locate.ts";
import { ConfigMap } from "../../../src/kube/objects/kinds.ts";
import { defineController } from "../../../src/runtime/controller/controller.ts";
import { createLog } from "../../../src/runtime/log.ts";
import { runOperator } from "../../../src/runtime/manager/operator.ts";
import { done } from "../../../src/runtime/queue/result.ts";

const [kubeconfig, namespace = "", name = "", ...traits] = process.argv.slice(2);
const log = createLog("info");
const stop = new AbortController();
process.once("SIGTERM", () => stop.abort());

const controller = defineController({
  name: "sample",
  for: ConfigMap,
  finalizer: {
    name: "keelson.dev/sample",
    needed: ({ data }) => data?.cleanup !== undefined,
    cleanup: async (_, context) => {
      context.log.info("cleaning up");
      if (traits.includes("slow-cleanup")) await once(process, "SIGUSR2");
      return undefined;
    },
  },
  reconcile: async ({ metadata, data = {} }, context) => {
    const released = data.busy !== undefined && data.by === undefined ? once(process, "SIGUSR2") : undefined;
    context.log.info({ finalizers: metadata.finalizers?.join() }, "reconciling");
    await released;
    if (released !== undefined) await context.client.patch(ConfigMap, metadata, "merge", { data: { by: name } });
    while (data.tick !== undefined && !stop.signal.aborted) {
      await context.client.patch(ConfigMap, metadata, "merge", { data: { by: name } });
      context.log.info("ticked");
      await pause(300, undefined);
    }
    return done();
  },
});

await runOperator(
  {
    access: await locateCluster({ kubeconfig }),
    modules: [{ name: "sample", rbacRules: [], setUp: () => ({ controllers: [controller] }) }],
    scope: [namespace],
    namespace,
    leaderElect: traits.includes("elect"),
    healthAddress: { host: "127.0.0.1", port: 0 },
    log,
  },
  stop.signal,
).catch((error: unknown) => {
  log.error({ error: messageOf(error) }, "failed");
  process.exitCode = 2;
});
