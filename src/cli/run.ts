import { Command, InvalidArgumentError, Option } from "commander";
import manifest from "../../package.json" with { type: "json" };
import { isDnsLabel } from "../formats/names.ts";
import type { ClusterChoice } from "../kube/locate.ts";
import type { ObjectRef } from "../kube/objects.ts";
import type { Scope } from "../runtime/cache.ts";
import type { BindAddress } from "../runtime/listener.ts";
import type { LogLevel } from "../runtime/log.ts";
import type { Module } from "../runtime/module.ts";
import type { SelfIssuedOptions } from "../runtime/webhook/self-issued.ts";
import type { WebhookOptions } from "../runtime/webhook/serve.ts";
import { addressFlag, booleanFlag, listOf, parseCount, parseName, parseNamespace, withClusterFlags } from "./flags.ts";
import { type JobFlags, withJobFlags } from "./job-flags.ts";

interface RunFlags extends ClusterChoice, JobFlags {
  readonly modules?: readonly ModuleName[];
  readonly watchNamespace?: readonly string[];
  readonly watchAllNamespaces: boolean;
  readonly namespace?: string;
  readonly leaderElect: boolean;
  readonly metricsBindAddress: BindAddress | "off";
  readonly healthProbeBindAddress: BindAddress | "off";
  readonly webhookBindAddress: BindAddress | "off";
  readonly webhookCertDir?: string;
  readonly webhookCertSecret?: string;
  readonly webhookConfigurations?: SelfIssuedOptions["configurations"];
  readonly webhookHosts?: readonly string[];
  readonly webhookClientCa?: string;
  readonly injectLookupAccount?: Required<ObjectRef>;
  readonly pipelineDefaultAccount?: Required<ObjectRef>;
  readonly pipelineLimits?: Readonly<Record<string, number>>;
  readonly viewBindAddress: BindAddress | "off";
  readonly logLevel: LogLevel;
  readonly ttlSecondsAfterFinished: number;
  readonly migrationLogTail: boolean;
  readonly migrationGate: boolean;
  readonly crdGuardGroups?: readonly string[];
  readonly crdGuardMode: "enforce" | "warn";
}

/** A module that is off is never loaded. */
const loaders = {
  migrations: async (flags: RunFlags): Promise<Module[]> => {
    const { migrations } = await import("../modules/migrations/module.ts");
    if (!flags.migrationGate) return [migrations({ ...flags, logTail: flags.migrationLogTail, gate: "off" })];
    const { migrationGate } = await import("../modules/migrations/gate/module.ts");
    const gate = webhooksOf(flags)?.address === undefined ? "written" : "webhook";
    return [migrations({ ...flags, logTail: flags.migrationLogTail, gate }), migrationGate(flags)];
  },
  patches: async ({ injectLookupAccount }: RunFlags): Promise<Module[]> => {
    const { patches } = await import("../modules/patches/module.ts");
    return [patches({ lookupAccount: injectLookupAccount })];
  },
  pipelines: async ({ pipelineDefaultAccount, pipelineLimits = {}, viewBindAddress }: RunFlags): Promise<Module[]> => {
    const { pipelines } = await import("../modules/pipelines/module.ts");
    const { memoryBytes, ...limits } = pipelineLimits;
    const viewAddress = viewBindAddress === "off" ? undefined : viewBindAddress;
    return [pipelines({ defaultAccount: pipelineDefaultAccount, viewAddress, limits, memoryBytes })];
  },
  redkey: async (): Promise<Module[]> => {
    const { redkey } = await import("../modules/redkey/module.ts");
    return [redkey({ defaultImage: process.env.RELATED_IMAGE_REDIS || "redis:8" })];
  },
  "crd-guard": async (flags: RunFlags): Promise<Module[]> => {
    const { crdGuardGroups: groups = [], crdGuardMode: mode } = flags;
    if (groups.length === 0) throw new Error("the crd-guard module needs --crd-guard-groups");
    if (webhooksOf(flags)?.address === undefined)
      throw new Error("the crd-guard module needs a webhook certificate and address");
    return [(await import("../modules/crds/module.ts")).crdGuard({ groups, mode })];
  },
};
type ModuleName = keyof typeof loaders;
const defaultModules: readonly ModuleName[] = ["migrations", "patches", "pipelines", "redkey"];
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
    .addOption(booleanFlag("--migration-log-tail", "quote the end of a failed migration's output", true))
    .addOption(booleanFlag("--migration-gate", "hold and release the pods of workloads that ask for it", false));
  return withClusterFlags(command).action(run);
}

function parseModule(text: string): ModuleName {
  if (Object.hasOwn(loaders, text)) return text as ModuleName;
  throw new InvalidArgumentError(`There is no module "${text}"; choose from ${Object.keys(loaders).join(", ")}.`);
}

function parseAccount(text: string): Required<ObjectRef> {
  const [namespace = "", name, ...more] = text.split("/");
  if (name === undefined || more.length > 0) throw new InvalidArgumentError("Use NAMESPACE/NAME.");
  return { namespace: parseNamespace(namespace), name: parseName(name) };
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

async function run(flags: RunFlags): Promise<void> {
  const podNamespace = process.env.POD_NAMESPACE || undefined;
  if (podNamespace !== undefined && !isDnsLabel(podNamespace)) throw new Error("POD_NAMESPACE is not a namespace name");
  if (flags.modules?.length === 0) throw new Error("--modules names no module");
  const scope = scopeOf(flags, podNamespace);
  const webhooks = webhooksOf(flags);

  const stop = new AbortController();
  // A second signal gets the default treatment, and ends the process at once.
  for (const signal of ["SIGTERM", "SIGINT"]) process.once(signal, () => stop.abort());
  const [{ locateCluster }, { createLog }, { runOperator }, ...modules] = await Promise.all([
    import("../kube/locate.ts"),
    import("../runtime/log.ts"),
    import("../runtime/operator.ts"),
    ...(flags.modules ?? defaultModules).map((name) => loaders[name](flags)),
  ]);
  const access = await locateCluster(flags);
  const options = {
    access,
    modules: modules.flat(),
    scope,
    webhooks,
    namespace: flags.namespace ?? podNamespace ?? access.namespace ?? "default",
    leaderElect: flags.leaderElect,
    outlastOutages: access.inCluster,
    log: createLog(flags.logLevel),
    userAgent: `keelson/${manifest.version}`,
    metricsAddress: flags.metricsBindAddress === "off" ? undefined : flags.metricsBindAddress,
    healthAddress: flags.healthProbeBindAddress === "off" ? undefined : flags.healthProbeBindAddress,
  };
  await runOperator(options, stop.signal);
}

function scopeOf({ watchNamespace = [], watchAllNamespaces }: RunFlags, podNamespace: string | undefined): Scope {
  if (watchAllNamespaces && watchNamespace.length > 0) {
    throw new Error("--watch-namespace and --watch-all-namespaces contradict each other; give one");
  }
  if (watchNamespace.length > 0) return watchNamespace;
  return watchAllNamespaces || podNamespace === undefined ? "all" : [podNamespace];
}

function webhooksOf(flags: RunFlags): WebhookOptions | undefined {
  const { webhookBindAddress, webhookCertDir: path, webhookCertSecret: secret } = flags;
  const configurations = flags.webhookConfigurations ?? [];
  if (secret === undefined && configurations.length > 0)
    throw new Error("--webhook-configurations needs --webhook-cert-secret");
  const { webhookHosts: hosts, webhookClientCa: clientCaPath } = flags;
  if (secret === undefined && hosts !== undefined) throw new Error("--webhook-hosts needs --webhook-cert-secret");
  const address = webhookBindAddress === "off" ? undefined : webhookBindAddress;
  const servesViews = (flags.modules ?? defaultModules).includes("pipelines") && flags.viewBindAddress !== "off";
  if (address === undefined && !servesViews) return undefined;
  if (path !== undefined) return { address, clientCaPath, certificate: { from: "folder", path } };
  if (secret === undefined) return undefined;
  return { address, clientCaPath, certificate: { from: "secret", secret, configurations, hosts } };
}
