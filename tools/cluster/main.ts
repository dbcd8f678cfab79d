import { parseArgs } from "node:util";
import { script } from "../common/script.ts";
import { progress } from "../common/shell.ts";
import { allImages } from "../image/images.ts";
import { chooseCluster, clusterOptions, usageInstructions } from "./choose.ts";
import { stopPersistent } from "./persistent.ts";

await script(async (signal) => {
  const { values, positionals } = parseArgs({ options: { level: clusterOptions.level }, allowPositionals: true });
  if (positionals[0] === "down") return progress(`Stopped ${await stopPersistent(positionals[1])} cluster(s).`);
  if (positionals.join() !== "up")
    throw new Error("usage: npm run cluster -- up [--level control-plane|node|three-nodes|kind] | down [KUBECONFIG]");
  const { cluster, images, whyNoPods } = await chooseCluster(values, signal);
  try {
    if (whyNoPods === undefined) await cluster.load(await allImages(images), signal);
    else progress(`Pods will not run: ${whyNoPods}.`);
    const directions = await usageInstructions(cluster, signal);
    await cluster.keep();
    console.log(directions);
  } finally {
    await cluster.stop();
  }
});
