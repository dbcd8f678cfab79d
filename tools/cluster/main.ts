import { parseArgs } from "node:util";
import { allImages } from "../image/images.ts";

import { script } from "../script.ts";
import { progress } from "../shell.ts";
import { chooseCluster, clusterOptions, howToReach } from "./choose.ts";
import { stopKept } from "./persistent.ts";

await script(async (signal) => {
  const { values, positionals } = parseArgs({ options: { level: clusterOptions.level }, allowPositionals: true });
  if (positionals[0] === "down") return progress(`Stopped ${await stopKept(positionals[1])} cluster(s).`);
  if (positionals.join() !== "up")
    throw new Error("usage: npm run cluster -- up [--level control-plane|node|three-nodes|kind] | down [KUBECONFIG]");
  const { cluster, images, withoutPods } = await chooseCluster(values, signal);
  try {
    if (withoutPods === undefined) await cluster.load(await allImages(images), signal);
    else progress(`Pods will not run: ${withoutPods}.`);
    const directions = await howToReach(cluster, signal);
    await cluster.keep();
    console.log(directions);
  } finally {
    await cluster.stop();
  }
});
