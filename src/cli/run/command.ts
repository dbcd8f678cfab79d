import { Command, InvalidArgumentError, Option } from "commander";
import type { SelfIssuedOptions } from "../../runtime/certificates/self-issued.ts";
import type { LogLevel } from "../../runtime/log.ts";
import {
  addressFlag,
  booleanFlag,
  listOf,
  parseAccount,
  parseCount,
  parseName,
  parseNamespace,
  withClusterFlags,
  withJobFlags,
} from "../common/flags.ts";
import { defaultModules, type ModuleName, moduleNames } from "./options.ts";

const limitNames = ["expressionDepth", "rangeItems", "stepsPerRow", "rowsPerController", "outputBytes", "memoryBytes"];
const levels: readonly LogLevel[] = ["debug", "info", "warn", "error"];

export function runCommand(): Command {
  const command = new Command("run")
    .description("run the operator")
    .option("--modules <names>", `modules to run (default: ${defaultModules.join(",")})`, listOf(parseModule))
    .option(
      "--watch-namespace <names>",
      "namespaces to serve (default: POD_NAMESPACE, else all)",
      listOf(parseNamespace),
    )
    .addOption(booleanFlag("--watch-all-namespaces", "serve every namespace, even with POD_NAMESPACE set", false))
    .option(
      "-n, --namespace <name>",
      "where Leases and Secrets are kept (default: POD_NAMESPACE, else the context's)",
      parseNamespace,
    )
    .addOption(booleanFlag("--leader-elect", "act only while holding a Lease, so that replicas take turns", false))
    .addOption(addressFlag("--metrics-bind-address", "where to serve /metrics; 0 is off", 8080))
    .addOption(booleanFlag("--metrics-secure", "serve metrics by HTTPS, only to callers who may get /metrics", false))
    .addOption(addressFlag("--health-probe-bind-address", "where to serve /healthz and /readyz; 0 is off", 8081))
    .addOption(addressFlag("--webhook-bind-address", "where to serve webhooks, if given a certificate", 9443))
    .addOption(
      new Option("--webhook-cert-dir <folder>", "folder with tls.crt and tls.key").conflicts("webhookCertSecret"),
    )
    .option("--webhook-cert-secret <name>", "Secret in which to keep a self-issued certificate", parseName)
    .option(
      "--webhook-configurations <list>",
      "mutating/NAME or validating/NAME: configurations that are to trust the self-issued certificate",
      listOf(parseConfiguration),
    )
    .option("--webhook-hosts <names>", "more host names for the self-issued certificate", listOf(parseName))
    .option("--webhook-client-ca <file>", "admit only webhook callers with a certificate that this authority signed")
    .option("--inject-lookup-account <namespace/name>", "ServiceAccount as which /inject makes lookups", parseAccount)
    .option(
      "--pipeline-default-account <namespace/name>",
      "ServiceAccount for Operators that name none (default: the operator's own)",
      parseAccount,
    )
    .option(
      "--pipeline-limits <name=number,...>",
      `change the limits of pipelines: ${limitNames.join(", ")}`,
      parseLimits,
    )
    .addOption(
      addressFlag("--view-bind-address", "where the leader serves views, if given a certificate; 0 is off", 8443),
    )
    .option("--crd-guard-groups <names>", "API groups whose CRDs the crd-guard module protects", listOf(parseName))
    .addOption(
      new Option("--crd-guard-mode <mode>", "whether the guard refuses or only warns")
        .choices(["enforce", "warn"])
        .default("enforce"),
    )
    .addOption(new Option("--log-level <level>", "least severe level to log").choices(levels).default("info"));
  withJobFlags(command)
    .option("--ttl-seconds-after-finished <seconds>", "how long a recorded Job is kept", parseCount, 300)
    .addOption(booleanFlag("--migration-gate", "hold new pods until their migration has succeeded", false))
    .option(
      "--migration-gate-configuration <name>",
      "MutatingWebhookConfiguration in which to list the pods that may start while the gate is down",
      parseName,
    );
  return withClusterFlags(command).action(async (flags) => (await import("./run.ts")).run(flags));
}

function parseModule(text: string): ModuleName {
  const known = moduleNames.find((name) => name === text);
  if (known !== undefined) return known;
  throw new InvalidArgumentError(`There is no module "${text}"; choose from ${moduleNames.join(", ")}.`);
}

function parseLimits(text: string, earlier: Readonly<Record<string, number>> = {}): Record<string, number> {
  const pairs = text.split(",").map((pair) => {
    const [, name = "", count = ""] = /^(\w+)=([1-9]\d{0,14})$/.exec(pair.trim()) ?? [];
    if (!limitNames.includes(name))
      throw new InvalidArgumentError(`Use NAME=NUMBER, with a name from ${limitNames.join(", ")}.`);
    return [name, Number(count)];
  });
  return { ...earlier, ...Object.fromEntries(pairs) };
}

function parseConfiguration(text: string): SelfIssuedOptions["configurations"][number] {
  const [type, ...name] = text.split("/");
  if (type !== "mutating" && type !== "validating")
    throw new InvalidArgumentError("Use mutating/NAME or validating/NAME.");
  return { type, name: parseName(name.join("/")) };
}
