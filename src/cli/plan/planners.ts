/** Gives each module's planner the settings of the installs of Keelson that would act on a change. */
import { ignoring } from "../../kube/errors.ts";
import { Deployment } from "../../kube/objects/kinds.ts";
import { crdPlanner } from "../../modules/crds/commands.ts";
import { migrationPlanner } from "../../modules/migrations/commands.ts";
import { patchPlanner } from "../../modules/patches/commands.ts";
import { pipelinePlanner } from "../../modules/pipelines/commands.ts";
import { redkeyPlanner } from "../../modules/redkey/commands.ts";
import { idOfObject } from "../../runtime/overlay/objects.ts";
import { garbageCollector } from "../../runtime/plan/kubernetes/garbage-collection.ts";
import { volumePlanner } from "../../runtime/plan/kubernetes/volumes.ts";
import { workloadPlanner } from "../../runtime/plan/kubernetes/workloads.ts";
import type { Finding, Ledger } from "../../runtime/plan/ledger.ts";
import type { Planner } from "../../runtime/plan/planner.ts";
import { type Install, installsIn } from "../doctor/checks/install.ts";
import { defaultModules, gateModeOf, type ModuleName } from "../run/options.ts";

/** An install, or what stands for one that is not known. */
type KnownInstall = Pick<Install, "modules" | "scope" | "flags"> & Partial<Pick<Install, "namespace" | "deployment">>;

interface Installs {
  readonly installs: readonly KnownInstall[];
  /** Says so, if `installs` has only a stand-in. */
  readonly assumption?: Finding;
}

const standIn: KnownInstall = { modules: defaultModules, scope: "all" };

/** The installs that run once the manifests are applied. */
async function findInstalls(ledger: Ledger): Promise<Installs> {
  const fork = ledger.overlay.fork();
  // No label finds every install: `nameOverride` or an alias changes the chart's, and another chart has its own.
  const listed = await fork.client.list(Deployment).then(installsIn, ignoring(403));
  const willRun = ({ deployment }: Install): boolean =>
    ledger.writesTo(idOfObject(deployment)).length > 0
      ? deployment.spec.replicas !== 0
      : Boolean(deployment.status?.availableReplicas);
  const installs = (listed ?? []).filter(willRun);
  const unknown =
    listed === undefined
      ? [...fork.gaps]
      : installs.flatMap(({ key, problem }) => (problem ? `${key}: ${problem}` : []));
  if (unknown.length > 0) {
    const summary = "Keelson's own settings are unknown, so this plan assumes the defaults";
    return {
      installs: [standIn],
      assumption: { severity: "Unverified", reason: "InstallUnknown", summary, details: unknown },
    };
  }
  if (installs.length > 0) return { installs };
  const summary = "No Keelson runs in this cluster. What it would do happens only once one does";
  return { installs: [standIn], assumption: { severity: "Attention", reason: "NotRunning", summary } };
}

export async function plannersFor(ledger: Ledger): Promise<Planner[]> {
  const { installs, assumption } = await findInstalls(ledger);
  const running = (module: ModuleName): (KnownInstall & { namespace: string | undefined })[] =>
    installs.flatMap((one) =>
      one.modules.includes(module) ? { ...one, namespace: one.flags?.namespace ?? one.namespace } : [],
    );
  const ofModules = await Promise.all([
    patchPlanner(running("patches")),
    pipelinePlanner(
      running("pipelines").map(({ namespace, scope, flags, deployment }) => {
        const name = deployment?.spec.template.spec.serviceAccountName ?? "default";
        const own = deployment && { namespace: String(deployment.metadata.namespace), name };
        return {
          namespace,
          scope,
          defaultAccount: flags?.pipelineDefaultAccount ?? own,
          compile: { limits: flags?.pipelineLimits },
        };
      }),
    ),
    migrationPlanner(running("migrations").map((one) => ({ ...one, gate: one.flags && gateModeOf(one.flags) }))),
    redkeyPlanner(running("redkey")),
  ]);
  return [
    garbageCollector(ofModules.flatMap(({ ownsNothing = [] }) => ownsNothing)),
    ...ofModules.map((planner) => ({ ...planner, assumption })),
    await crdPlanner(),
    workloadPlanner,
    volumePlanner,
  ];
}
