import { pause } from "../../src/kube/async/timing.ts";
import { ConfigMap, ServiceAccount } from "../../src/kube/objects/kinds.ts";
import { Patch } from "../../src/modules/patches/api/kind.ts";
import { until } from "../../tools/common/wait.ts";
import { type Environment, inParallel, kilobyte, namespace, withEnvironment } from "../harness/environment.ts";
import { peakMiB } from "../harness/process-usage.ts";
import { report } from "../harness/report.ts";
import type { Settings } from "../harness/settings.ts";

const account = `system:serviceaccount:${namespace}:patcher`;
const onlyPatches = ["--modules=patches"];

/** An account that may read and patch all ConfigMaps and Secrets. */
export async function createPatcherAccount({ client, kubectl }: Environment): Promise<{ name: string }> {
  await client.create(ServiceAccount, { metadata: { namespace, name: "patcher" } });
  await kubectl(["create", "clusterrole", "patcher", "--verb=get,list,watch,patch", "--resource=configmaps,secrets"]);
  await kubectl(["create", "clusterrolebinding", "patcher", "--clusterrole=patcher", `--user=${account}`]);
  return { name: "patcher" };
}

function createPatch({ client }: Environment, name: string, entry: object): Promise<Patch> {
  const spec = { serviceAccountRef: { name: "patcher" }, patches: { e: entry } };
  return client.create(Patch, { metadata: { namespace, name }, spec });
}

async function inSync({ client, signal }: Environment, count: number): Promise<void> {
  const total = async (): Promise<number> =>
    (await client.list(Patch)).reduce((sum, { status }) => sum + (status?.summary?.e?.inSync ?? 0), 0);
  await until(`${count} targets in sync`, async () => (await total()) === count, {
    signal,
    everyMs: 500,
    timeoutMs: 600_000,
  });
}

/** One Patch over 5,000 ConfigMaps, between two runs of a loop that makes the same two requests for each. */
export function patchRate({ signal }: Settings): Promise<void> {
  return withEnvironment(signal, async (environment) => {
    const { client } = environment;
    const count = 5000;
    await createPatcherAccount(environment);
    for (const set of ["bare", "ours"]) {
      await inParallel(count, (index) =>
        client.create(ConfigMap, {
          metadata: { namespace, name: `${set}-${index}`, labels: { set } },
          data: { kilobyte },
        }),
      );
    }
    const asAccount = client.with({ as: account });
    const bareRate = async (key: string): Promise<number> => {
      const startedMs = performance.now();
      await inParallel(count, async (index) => {
        const { metadata } = (await asAccount.get(ConfigMap, { namespace, name: `bare-${index}` })) as ConfigMap;
        const { name, resourceVersion } = metadata;
        await asAccount.patch(ConfigMap, metadata, "strategic", {
          metadata: { resourceVersion, annotations: { [key]: name } },
        });
      });
      return count / ((performance.now() - startedMs) / 1000);
    };

    const operator = await environment.keelson(onlyPatches);
    const before = await bareRate("first");
    const startedMs = Date.now();
    await createPatch(environment, "all", {
      targetObjectRef: {
        apiVersion: "v1",
        kind: "ConfigMap",
        namespace,
        labelSelector: { matchLabels: { set: "ours" } },
      },
      patchTemplate: "metadata:\n  annotations:\n    first: {{ (index . 0).metadata.name }}",
    });
    await inSync(environment, count);
    const writes = operator.lines("patched");
    const ours = count / ((Date.parse(String(writes.at(-1)?.time)) - startedMs) / 1000);
    const peak = peakMiB(operator);
    await operator.kill("SIGTERM");
    const bare = (before + (await bareRate("second"))) / 2;
    const figure = `${ours.toFixed(0)} a second in ${writes.length} writes, ${((100 * ours) / bare).toFixed(0)}% of the bare loop's ${bare.toFixed(0)}`;
    report("one Patch over 5,000 targets", figure, { text: "70% or more", met: ours >= 0.7 * bare });
    report("peak RSS meanwhile", `${peak.toFixed(0)} MiB`);

    const proxy = await environment.newProxy();
    await environment.keelson(onlyPatches, proxy);
    const reads = (): number =>
      proxy.seen.filter(({ path, open }) => path.includes("/configmaps/ours-") && !open).length;
    await until("every target to be read", () => reads() >= count, { signal, everyMs: 500, timeoutMs: 600_000 });
    await pause(5000, signal);
    const written = proxy.seen.filter(({ isWrite }) => isWrite).length;
    report("a restart after that", `${reads()} reads of targets and ${written} writes`, {
      text: "no write",
      met: written === 0,
    });
  });
}
