import manifest from "../../../package.json" with { type: "json" };
import { isDnsLabel } from "../../formats/names.ts";
import { loadModules, type RunFlags, scopeOf, servesSecureMetrics, webhooksOf } from "./options.ts";

export async function run(flags: RunFlags): Promise<void> {
  const podNamespace = process.env.POD_NAMESPACE || undefined;
  if (podNamespace !== undefined && !isDnsLabel(podNamespace)) throw new Error("POD_NAMESPACE is not a namespace name");
  if (flags.modules?.length === 0) throw new Error("--modules names no module");
  const scope = scopeOf(flags, podNamespace);
  const webhooks = webhooksOf(flags);

  const stop = new AbortController();
  // A second signal gets the default treatment, and ends the process at once.
  for (const signal of ["SIGTERM", "SIGINT"]) process.once(signal, () => stop.abort());
  // These load after the signal handlers are set, so that a signal during start-up still ends the process cleanly.
  const [{ locateCluster }, { createLog }, { runOperator }, modules] = await Promise.all([
    import("../../kube/config/locate.ts"),
    import("../../runtime/log.ts"),
    import("../../runtime/manager/operator.ts"),
    loadModules(flags),
  ]);
  const access = await locateCluster(flags);
  // Mutes the log once the operator has ended, so that errors of interrupted work do not follow the fatal one.
  const ended = new AbortController();
  const options = {
    access,
    modules,
    scope,
    webhooks,
    namespace: flags.namespace ?? podNamespace ?? access.namespace ?? "default",
    leaderElect: flags.leaderElect,
    waitForApiServer: access.inCluster,
    log: createLog(flags.logLevel, undefined, ended.signal),
    version: manifest.version,
    secureMetrics: servesSecureMetrics(flags),
    metricsAddress: flags.metricsBindAddress === "off" ? undefined : flags.metricsBindAddress,
    healthAddress: flags.healthProbeBindAddress === "off" ? undefined : flags.healthProbeBindAddress,
  };
  await runOperator(options, stop.signal).finally(() => ended.abort());
}
