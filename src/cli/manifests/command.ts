import { Command } from "commander";
import { outputFlag } from "../common/flags.ts";
import type { Format } from "../common/print.ts";

export function manifestsCommand(): Command {
  const command = new Command("manifests").description("print manifests to apply");
  command
    .command("crds")
    .description("print Keelson's CustomResourceDefinitions")
    .addOption(outputFlag().default("yaml"))
    .action(printCrds);
  return command;
}

async function printCrds({ output }: { output: Format }): Promise<void> {
  const [{ customKinds }, { crdOf }, { printObjects }] = await Promise.all([
    import("./custom-kinds.ts"),
    import("../../kube/objects/custom-kind-crd.ts"),
    import("../common/print.ts"),
  ]);
  printObjects(Object.values(customKinds).flat().map(crdOf), output);
}
