import { Command, InvalidArgumentError, Option } from "commander";
import { outputFlag, parseAccount, parseNamespace, withClusterFlags } from "../common/flags.ts";

export function viewCommand(): Command {
  const command = new Command("view").description("read the in-memory views of pipelines");
  withServerFlags(
    command
      .command("get")
      .description("print the objects of a view, or with no kind list the views")
      .argument("[kind]", "KIND, or KIND.OPERATOR if several Operators have it")
      .argument("[name]", "one object")
      .option("-n, --namespace <name>", "namespace of the objects, which may be empty (default: the context's)")
      .option("-A, --all-namespaces", "objects of every namespace and of none")
      .option("-l, --selector <labels>", "only objects with these labels, such as app=web,tier!=db")
      .addOption(outputFlag())
      .option("-w, --watch", "go on to print each change, until interrupted"),
  ).action(async (kind, name, flags) => {
    const { get } = await import("./get.ts");
    await (flags.watch ? untilInterrupted((stop) => get(kind, name, flags, stop)) : get(kind, name, flags));
  });
  withServerFlags(
    command
      .command("kubeconfig")
      .description("serve views on a loopback port until interrupted, and give kubectl a kubeconfig for it")
      .argument("[file]", "a new file to hold the kubeconfig meanwhile (default: print it)"),
  ).action(async (file, flags) => {
    const { kubeconfig } = await import("./kubeconfig.ts");
    await untilInterrupted((stop) => kubeconfig(file, flags, stop));
  });
  return command;
}

function withServerFlags(command: Command): Command {
  return withClusterFlags(command)
    .option("--operator-namespace <name>", "namespace of Keelson's pods (default: found by label)", parseNamespace)
    .addOption(
      new Option("--server <url>", "reach this view server directly, with no port-forward")
        .argParser(parseServer)
        .conflicts("operatorNamespace"),
    )
    .option("--certificate-authority <file>", "certificates to trust for --server")
    .option("--token <token>", "bearer token to use instead of the kubeconfig's")
    .addOption(
      new Option("--service-account <namespace/name>", "request a token of this account, and use that")
        .argParser(parseAccount)
        .conflicts("token"),
    );
}

function parseServer(text: string): URL {
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (url?.protocol !== "https:" || url.href !== `${url.origin}/`)
    throw new InvalidArgumentError("Use https://HOST:PORT.");
  return url;
}

/** Runs a command that ends with Ctrl-C. An error that follows the signal is not a failure. */
async function untilInterrupted(run: (stop: AbortSignal) => Promise<void>): Promise<void> {
  const stop = new AbortController();
  const signals = ["SIGINT", "SIGTERM", "SIGHUP"];
  const interrupt = (): void => stop.abort();
  for (const signal of signals) process.once(signal, interrupt);
  try {
    await run(stop.signal);
  } catch (error) {
    if (!stop.signal.aborted) throw error;
  } finally {
    for (const signal of signals) process.off(signal, interrupt);
  }
}
