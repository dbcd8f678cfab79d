/** Turns the flags of `run` into modules and operator options. `doctor` reads an install's flags the same way. */
import type { ClusterChoice } from "../../kube/config/locate.ts";
import type { ObjectRef } from "../../kube/objects/object.ts";
import type { SelfIssuedOptions } from "../../runtime/certificates/self-issued.ts";
import type { Scope } from "../../runtime/controller/cache.ts";
import type { BindAddress } from "../../runtime/http/listener.ts";
import type { LogLevel } from "../../runtime/log.ts";
import type { Module, OperatorPods } from "../../runtime/manager/module.ts";
import type { WebhookOptions } from "../../runtime/webhook/server.ts";
import type { JobFlags } from "../common/flags.ts";

export interface RunFlags extends ClusterChoice, JobFlags {
  readonly modules?: readonly ModuleName[];
  readonly watchNamespace?: readonly string[];
  readonly watchAllNamespaces: boolean;
  readonly namespace?: string;
  readonly leaderElect: boolean;
  readonly metricsBindAddress: BindAddress | "off";
  readonly metricsSecure: boolean;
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
  readonly migrationGate: boolean;
  readonly migrationGateConfiguration?: string;
  readonly crdGuardGroups?: readonly string[];
  readonly crdGuardMode: "enforce" | "warn";
}

/** A module that is off is never loaded. */
const loaders = {
  migrations: async (flags: RunFlags): Promise<Module[]> => {
    const { migrations, migrationGate } = await import("../../modules/migrations/module.ts");
    const own = migrations({ ...flags, logTail: flags.migrationLogTail, gate: gateModeOf(flags) });
    return flags.migrationGate ? [own, await migrationGate(flags, flags.migrationGateConfiguration)] : [own];
  },
  patches: async ({ injectLookupAccount }: RunFlags): Promise<Module[]> => {
    const { patches } = await import("../../modules/patches/module.ts");
    return [patches({ lookupAccount: injectLookupAccount })];
  },
  pipelines: async ({ pipelineDefaultAccount, pipelineLimits = {}, viewBindAddress }: RunFlags): Promise<Module[]> => {
    const { pipelines } = await import("../../modules/pipelines/module.ts");
    const { memoryBytes, ...limits } = pipelineLimits;
    const viewAddress = viewBindAddress === "off" ? undefined : viewBindAddress;
    return [pipelines({ defaultAccount: pipelineDefaultAccount, viewAddress, limits, memoryBytes })];
  },
  redkey: async (): Promise<Module[]> => {
    const { redkey, defaultRedisImage } = await import("../../modules/redkey/module.ts");
    const defaultImage = process.env.RELATED_IMAGE_REDIS || defaultRedisImage;
    return [redkey({ defaultImage, operator: operatorPodsOf(process.env) })];
  },
  "crd-guard": async (flags: RunFlags): Promise<Module[]> => {
    const { crdGuardGroups: groups = [], crdGuardMode: mode } = flags;
    if (groups.length === 0) throw new Error("the crd-guard module needs --crd-guard-groups");
    if (webhooksOf(flags)?.address === undefined)
      throw new Error("the crd-guard module needs a webhook certificate and address");
    return [(await import("../../modules/crds/module.ts")).crdGuard({ groups, mode })];
  },
};
export type ModuleName = keyof typeof loaders;
export const moduleNames = Object.keys(loaders) as readonly ModuleName[];
export const defaultModules: readonly ModuleName[] = ["migrations", "patches", "pipelines", "redkey"];

export async function loadModules(flags: RunFlags): Promise<Module[]> {
  return (await Promise.all((flags.modules ?? defaultModules).map((name) => loaders[name](flags)))).flat();
}

/** From the variables that the chart sets. It is `undefined` on the host's network, where no pod selector matches. */
export function operatorPodsOf(env: NodeJS.ProcessEnv): OperatorPods | undefined {
  const { POD_NAMESPACE: namespace, POD_LABELS: labels, HOST_NETWORK: hostNetwork } = env;
  if (!namespace || hostNetwork === "true") return undefined;
  const pairs = (labels ? labels.split(",") : []).map((pair) => {
    const [, key, value] = /^([\w./-]+)=([\w.-]*)$/.exec(pair.trim()) ?? [];
    if (key === undefined) throw new Error(`POD_LABELS has "${pair}"; write KEY=VALUE, with commas between labels`);
    return [key, value];
  });
  return { namespace, podLabels: Object.fromEntries(pairs) };
}

export function gateModeOf(flags: RunFlags): "off" | "written" | "webhook" {
  if (!flags.migrationGate) return "off";
  return webhooksOf(flags)?.address === undefined ? "written" : "webhook";
}

export function servesSecureMetrics({ metricsSecure, metricsBindAddress }: RunFlags): boolean {
  return metricsSecure && metricsBindAddress !== "off";
}

export function scopeOf(
  { watchNamespace = [], watchAllNamespaces }: RunFlags,
  podNamespace: string | undefined,
): Scope {
  if (watchAllNamespaces && watchNamespace.length > 0) {
    throw new Error("--watch-namespace and --watch-all-namespaces contradict each other; give one");
  }
  if (watchNamespace.length > 0) return watchNamespace;
  return watchAllNamespaces || podNamespace === undefined ? "all" : [podNamespace];
}

export function webhooksOf(flags: RunFlags): WebhookOptions | undefined {
  const { webhookBindAddress, webhookCertDir: path, webhookCertSecret: secret } = flags;
  const configurations = flags.webhookConfigurations ?? [];
  if (secret === undefined && configurations.length > 0)
    throw new Error("--webhook-configurations needs --webhook-cert-secret");
  const { webhookHosts: hosts, webhookClientCa: clientCaPath } = flags;
  if (secret === undefined && hosts !== undefined) throw new Error("--webhook-hosts needs --webhook-cert-secret");
  const address = webhookBindAddress === "off" ? undefined : webhookBindAddress;
  const servesViews = (flags.modules ?? defaultModules).includes("pipelines") && flags.viewBindAddress !== "off";
  if (address === undefined && !servesViews && !servesSecureMetrics(flags)) return undefined;
  if (path !== undefined) return { address, clientCaPath, certificate: { from: "folder", path } };
  if (secret === undefined) return undefined;
  return { address, clientCaPath, certificate: { from: "secret", secret, configurations, hosts } };
}
