import type { Client } from "../../kube/client/client.ts";
import type { ClusterChoice } from "../../kube/config/locate.ts";
import { ignoring } from "../../kube/errors.ts";
import { Deployment } from "../../kube/objects/kinds.ts";
import { type DiffSettings, diffOperators, operatorsIn } from "../../modules/pipelines/commands.ts";
import { connected } from "../common/connected.ts";
import { printProgress, printText } from "../common/print.ts";
import { installsIn } from "../doctor/checks/install.ts";
import { readInput } from "./input.ts";

export async function diff(paths: readonly string[], flags: ClusterChoice & { showSecrets?: boolean }): Promise<void> {
  const operators = await operatorsIn(await readInput(paths));
  await connected(flags, async (client) => {
    const settings = { ...(await settingsOfInstall(client)), showSecrets: flags.showSecrets ?? false };
    const { changes, failures, notes, isWhole } = await diffOperators(operators, client, settings);
    for (const text of changes) printText(text);
    for (const line of [...notes, ...failures.map((failure) => `keelson: ${failure}`)]) printProgress(line);
    process.exitCode = failures.length > 0 ? 2 : changes.length > 0 ? 1 : isWhole ? 0 : 3;
  });
}

/** The flags of the Keelson install that runs pipelines, so that the preview decides as that install would. */
async function settingsOfInstall(client: Client): Promise<Omit<DiffSettings, "showSecrets">> {
  const all = (await client.list(Deployment).then(installsIn, ignoring(403))) ?? [];
  const installs = all.filter(({ modules }) => modules.includes("pipelines"));
  const { flags, scope = "all" } = installs.length === 1 ? (installs[0] ?? {}) : {};
  return { scope, defaultAccount: flags?.pipelineDefaultAccount, compile: { limits: flags?.pipelineLimits } };
}
