/** The pipeline commands that need a cluster. */
import type { Client } from "../../kube/client/client.ts";
import type { ClusterChoice } from "../../kube/config/locate.ts";
import { ignoring } from "../../kube/errors.ts";
import { Deployment } from "../../kube/objects/kinds.ts";
import { Operator } from "../../modules/pipelines/api/kind.ts";
import { prune as pruneOrphans } from "../../modules/pipelines/commands/prune.ts";
import { type DiffSettings, diffOperators } from "../../modules/pipelines/preview/diff.ts";
import { connected } from "../common/connected.ts";
import { printProgress, printText } from "../common/print.ts";
import { installIn } from "../doctor/installs.ts";
import { readOperators } from "./input.ts";

export async function diff(paths: readonly string[], flags: ClusterChoice & { showSecrets?: boolean }): Promise<void> {
  const operators = await readOperators(paths);
  await connected(flags, async (client) => {
    const settings = { ...(await settingsOfInstall(client)), showSecrets: flags.showSecrets ?? false };
    const { changes, failures, notes, isWhole } = await diffOperators(operators, client, settings);
    for (const text of changes) printText(text);
    for (const line of [...notes, ...failures.map((failure) => `keelson: ${failure}`)]) printProgress(line);
    process.exitCode = failures.length > 0 ? 2 : changes.length > 0 ? 1 : isWhole ? 0 : 3;
  });
}

async function settingsOfInstall(client: Client): Promise<Omit<DiffSettings, "showSecrets">> {
  const labelSelector = { matchLabels: { "app.kubernetes.io/name": "keelson" } };
  const deployments = (await client.list(Deployment, { labelSelector }).catch(ignoring(403))) ?? [];
  const installs = deployments
    .flatMap((one) => installIn(one) ?? [])
    .filter(({ modules }) => modules.includes("pipelines"));
  const { flags, scope = "all" } = installs.length === 1 ? (installs[0] ?? {}) : {};
  return { scope, defaultAccount: flags?.pipelineDefaultAccount, compile: { limits: flags?.pipelineLimits } };
}

export async function prune(name: string, flags: ClusterChoice & { dryRun?: boolean }): Promise<void> {
  await connected(flags, async (client) => {
    const operator = await client.get(Operator, { name });
    if (operator === undefined) throw new Error(`there is no Operator ${name}`);
    let count = 0;
    for await (const { object, result } of pruneOrphans(operator, client, flags.dryRun ?? false)) {
      count += 1;
      if (result === "retained") printText(`${object} stays, as it is retained; kubectl delete removes it`);
      else if (result !== "changed meanwhile") printText(`${object} ${flags.dryRun ? "would be " : ""}${result}`);
      else {
        printProgress(`keelson: ${object} changed meanwhile, and stays; run this again`);
        process.exitCode = 2;
      }
    }
    if (count === 0) printProgress(`Operator ${name} has no orphans`);
  });
}
