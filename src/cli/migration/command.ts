import { Command, InvalidArgumentError, Option } from "commander";
import type { WorkloadRef } from "../../modules/migrations/commands.ts";
import {
  filesFlag,
  outputFlag,
  parseName,
  parseNamespace,
  parseTimeout,
  withClusterFlags,
  withJobFlags,
} from "../common/flags.ts";

export function migrationCommand(): Command {
  const command = new Command("migration").description("see and steer a workload's schema migrations");
  const add = (name: string, argument: string, description: string): Command =>
    withClusterFlags(command.command(name))
      .description(description)
      .argument(argument, "deployment/NAME or statefulset/NAME", parseWorkload)
      .option("-n, --namespace <name>", "namespace (default: the context's)", parseNamespace);

  add("status", "[workload]", "show where a migration stands, or list every workload that has opted in")
    .option("-A, --all-namespaces", "list across all namespaces")
    .addOption(outputFlag())
    .action(async (workload, flags) => (await import("./status.ts")).status(workload, flags));
  add("history", "<workload>", "show the last 20 outcomes, oldest first")
    .addOption(outputFlag())
    .action(async (workload, flags) => (await import("./history.ts")).history(workload, flags));
  add(
    "wait",
    "<workload>",
    "exit 0 once the workload as it is now is migrated, 1 if that fails or is blocked, 2 on timeout",
  )
    .addOption(
      new Option("--timeout <duration>", "how long to wait; 0 looks once")
        .default(600_000, "10m")
        .argParser(parseTimeout),
    )
    .action(async (workload, flags) => (await import("./wait.ts")).wait(workload, flags));
  const interventions = {
    retry: "run a failed or cancelled migration again; never a running one",
    cancel: "stop a migration's Job, wherever it has come to",
    approve: "let the migration that is waiting for approval start",
    release: "let the current revision's held pods start without a migration",
  };
  for (const name of ["retry", "cancel", "approve", "release"] as const)
    add(name, "<workload>", interventions[name]).action(async (workload, flags) =>
      (await import("./intervene.ts")).runIntervention(name, workload, flags),
    );
  withJobFlags(add("render", "[workload]", "print the Job that would run, from the cluster or from files"))
    .addOption(filesFlag("file, folder or - to read instead of a cluster"))
    .addOption(outputFlag().default("yaml"))
    .action(async (workload, flags) => (await import("./render.ts")).render(workload, flags));
  return command;
}

function parseWorkload(text: string): WorkloadRef {
  const [, deployment, name] = /^(?:(deploy|deployments?)|sts|statefulsets?)(?:\.apps)?\/(.*)$/i.exec(text) ?? [];
  if (name === undefined) throw new InvalidArgumentError("Use deployment/NAME or statefulset/NAME.");
  return { kind: deployment === undefined ? "StatefulSet" : "Deployment", name: parseName(name) };
}
