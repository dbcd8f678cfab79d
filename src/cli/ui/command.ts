import { Command, InvalidArgumentError } from "commander";
import { parseNamespace, withClusterFlags } from "../common/flags.ts";
import { withInputFlags } from "../plan/flags.ts";

export function uiCommand(): Command {
  return withInputFlags(withClusterFlags(new Command("ui")))
    .description("open a read-only web page that shows every managed object live, and the plan of any manifests given")
    .option(
      "-n, --namespace <name>",
      "namespace of the overview, and for manifests that name none (default: the context's)",
      parseNamespace,
    )
    .option("-A, --all-namespaces", "list across all namespaces")
    .option("--port <port>", "port on 127.0.0.1 (default: any that is free)", parsePort)
    .option("--no-open", "only print the address, and start no browser")
    .action(async (flags) => (await import("./ui.ts")).ui(flags));
}

function parsePort(text: string): number {
  if (!/^\d{1,5}$/.test(text) || Number(text) > 65535) throw new InvalidArgumentError("Use a number up to 65535.");
  return Number(text);
}
