import { installCrds } from "../../../tools/cluster/commands.ts";
import { startLocalCluster } from "../../../tools/cluster/local.ts";
import { defaultImageNames } from "../../../tools/image/names.ts";
import { packages } from "../../../tools/pinned-programs/catalog.ts";
import { install } from "../../../tools/pinned-programs/install.ts";

/** One real control plane for all integration tests. Programs are fetched here, before any two tests could race to. */
export default async function setup(): Promise<(() => Promise<void>) | undefined> {
  // Each project that needs a cluster calls this; the first starts it.
  if (process.env.KEELSON_TEST_CLUSTER !== undefined) return undefined;
  for (const tool of [packages.kubectl, packages.helm, packages.node20, packages.node24]) await install(tool);
  const { kubeconfig, folder, stop } = await startLocalCluster("control-plane");
  await installCrds(kubeconfig);
  process.env.KEELSON_TEST_CLUSTER = JSON.stringify({ kubeconfig, folder, images: defaultImageNames });
  return stop;
}
