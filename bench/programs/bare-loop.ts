/** For each change of a source, the requests that the module named by its argument would make, and no other work. */
import { Client } from "../../src/kube/client.ts";
import { ConfigMap } from "../../src/kube/kinds.ts";
import { locateCluster } from "../../src/kube/locate.ts";
import { watch } from "../../src/kube/watch.ts";

const readsFirst = process.argv[2] === "patches";
const client = Client.connect(await locateCluster({})).with({ as: "system:serviceaccount:default:patcher" });
const versions = new Map<string, string | undefined>();

async function copy({ metadata, data }: ConfigMap): Promise<void> {
  const target = { namespace: "bare-targets", name: metadata.name };
  if (readsFirst) for (const ref of [target, metadata]) await client.get(ConfigMap, ref);
  // A pipeline's write is on condition of the version, and renews its ownership annotation.
  const annotations = { "example.com/mark": `${data?.value}`.padEnd(213, "x") };
  const marking = readsFirst ? {} : { metadata: { resourceVersion: versions.get(target.name), annotations } };
  await client.patch(ConfigMap, target, "merge", { ...marking, data: { value: data?.value } });
}

function note({ metadata }: ConfigMap): undefined {
  versions.set(metadata.name, metadata.resourceVersion);
}

await Promise.all(
  ["bare", "bare-targets"].map(async (namespace) => {
    const isSources = namespace === "bare";
    let resourceVersion = "";
    for await (const page of client.pages(ConfigMap, { namespace })) {
      resourceVersion = page.resourceVersion;
      if (!isSources) page.items.forEach(note);
    }
    await watch(
      client,
      ConfigMap,
      { namespace },
      {
        resourceVersion,
        onOpen: () => console.error(JSON.stringify({ msg: "watching", namespace })),
        onEvent: ({ type, object }) => (type !== "MODIFIED" ? undefined : isSources ? copy(object) : note(object)),
      },
    );
  }),
);
