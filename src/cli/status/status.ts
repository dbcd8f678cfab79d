import { connected } from "../common/connected.ts";
import { printData, printProgress } from "../common/print.ts";
import { collectWithStuckWrites } from "./collect.ts";
import { printOverview, type StatusFlags } from "./print.ts";
import { watchStatus } from "./watch.ts";

export function status(flags: StatusFlags): Promise<void> {
  return connected(flags, async (client, fallback) => {
    const namespace = flags.allNamespaces ? undefined : fallback;
    const { objects, forbidden } = await collectWithStuckWrites(client, namespace);
    for (const refusal of forbidden) printProgress(`Not shown: ${refusal}`);
    if (objects.length === 0 && !flags.output)
      printProgress(`Keelson manages nothing${namespace ? ` in namespace ${namespace}; -A looks in all` : ""}.`);
    if (flags.watch) return watchStatus(client, namespace, objects, flags);
    if (flags.output) printData(objects, flags.output);
    else if (objects.length > 0) printOverview(objects, flags);
    if (objects.some(({ state }) => state === "Stuck")) process.exitCode = 1;
  });
}
