import { mkdir, writeFile } from "node:fs/promises";
import { dirname } from "node:path";
import { Client } from "../../src/kube/client.ts";
import { locateCluster } from "../../src/kube/locate.ts";
import { startLocalCluster } from "../cluster/local.ts";
import { inRepository } from "../places.ts";
import { script } from "../script.ts";
import { generatedFiles } from "./outputs.ts";

await script(async (signal) => {
  const cluster = await startLocalCluster("control-plane", signal);
  const client = Client.connect(await locateCluster(cluster));
  try {
    for (const [path, text] of Object.entries(await generatedFiles(client))) {
      await mkdir(dirname(inRepository(path)), { recursive: true });
      await writeFile(inRepository(path), text);
    }
  } finally {
    client.close();
    await cluster.stop();
  }
});
