/** A Redkey with keys and a writing client, on a cluster of its own. */

import type { RedkeyFixture } from "../../test/support/redkey/redkey-fixture.ts";
import { installCrds } from "../../tools/cluster/commands.ts";
import { startLocalCluster } from "../../tools/cluster/local.ts";
import { operatorImage } from "../../tools/image/images.ts";
import { defaultImageNames as images } from "../../tools/image/names.ts";
import { redkeyImages } from "../../tools/image/redis.ts";

const keys = 300_000;

/** A server refuses the keys of slots that it does not own, so each can be offered all of them. */
const fill = `#!lua flags=allow-cross-slot-keys
for i = 1, ${keys} do redis.pcall("set", "key " .. i, string.rep("x", 100)) end`;

export async function withWrittenRedkey(
  spec: Record<string, unknown>,
  signal: AbortSignal,
  measure: (redkey: RedkeyFixture) => Promise<void>,
): Promise<void> {
  const cluster = await startLocalCluster("node", signal);
  process.env.KEELSON_TEST_CLUSTER = JSON.stringify({ kubeconfig: cluster.kubeconfig, images });
  const [{ admin }, { withRedkey }] = [
    await import("../../test/support/cluster/cluster.ts"),
    await import("../../test/support/redkey/redkey-operator.ts"),
  ];
  try {
    await installCrds(cluster.kubeconfig, signal);
    await cluster.load([await operatorImage(images), ...(await redkeyImages(signal))], signal);
    const redkey = await withRedkey({ onTestFinished: () => undefined });
    await redkey.create(spec);
    await redkey.ready();
    let stored = 0;
    for (const ordinal of spec.mode === undefined ? await redkey.owners() : [0]) {
      await redkey.cli(ordinal, "eval", fill, "0");
      stored += Number(await redkey.cli(ordinal, "dbsize"));
    }
    if (stored !== keys) throw new Error(`the cluster took ${stored} of ${keys} keys`);
    await redkey.startWriter();
    await measure(redkey);
  } finally {
    admin.close();
    await cluster.stop();
  }
}
