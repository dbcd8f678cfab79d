import type { ClusterChoice } from "../../kube/locate.ts";
import { connected } from "../connected.ts";
import { printText } from "../print.ts";
import { requireCrds } from "./sources.ts";

export async function adopt(
  sources: string[],
  flags: ClusterChoice & { release: string; namespace: string; force?: boolean; dryRun?: boolean },
): Promise<void> {
  const [crds, adopting] = [await requireCrds(sources), await import("../../modules/crds/adopt.ts")];
  const release = { name: flags.release, namespace: flags.namespace };
  const options = { release, isForced: flags.force === true, isDryRun: flags.dryRun === true, say: printText };
  await connected(flags, (client) =>
    adopting.adopt(
      client,
      crds.map(({ metadata }) => metadata.name),
      options,
    ),
  );
}
