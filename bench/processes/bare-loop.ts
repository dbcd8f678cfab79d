/**
 * The baseline for latency: copies each change of a source to its target. With the argument `patches`, it first makes
 * the two reads that a Patch makes.
 */
import { Client } from "../../src/kube/client/client.ts";
import { watch } from "../../src/kube/client/watch.ts";
import { locateCluster } from "../../src/kube/config/locate.ts";
import { ConfigMap } from "../../src/kube/objects/kinds.ts";

const readsFirst = process.argv[2] === "patches";
const client = Client.connect(await locateCluster({})).with({ as: "system:serviceaccount:default:patcher" });

async function copy({ metadata, data }: ConfigMap): Promise<void> {
  const target = { namespace: "bare-targets", name: metadata.name };
  if (readsFirst) for (const ref of [target, metadata]) await client.get(ConfigMap, ref);
  await client.patch(ConfigMap, target, "merge", { data: { value: data?.value } });
}

await Promise.all(
  ["bare", "bare-targets"].map(async (namespace) => {
    const { value } = await client.pages(ConfigMap, { namespace }).next();
    await watch(
      client,
      ConfigMap,
      { namespace },
      {
        resourceVersion: value.resourceVersion,
        onOpen: () => console.error(JSON.stringify({ msg: "watching", namespace })),
        onEvent: ({ type, object }) => (type === "MODIFIED" && namespace === "bare" ? copy(object) : undefined),
      },
    );
  }),
);
