/** Checks that block a revision before it changes any server. */
import { type LabelSelector, matchesSelector } from "../../../../formats/selector.ts";
import { controllerOf, type KubeObject } from "../../../../kube/objects/object.ts";
import { BlockedError } from "../../api/blocked-error.ts";
import { dataFolder } from "../../api/names.ts";
import { isEphemeral } from "../../api/revision-spec.ts";
import { scheduleProblem } from "../../api/schedule.ts";
import { checkFormat } from "../../manifests/auth-secret.ts";
import { labelsAndAnnotations } from "../../manifests/labels.ts";
import { isOwnedBy, isWanted, objectKeys } from "../../observe/objects.ts";
import type { Observed } from "../../observe/observed.ts";
import { redisConf } from "../../redis-conf/conf.ts";
import { type DataFiles, dataFilesIn } from "../../redis-conf/data-files.ts";
import { userProblem } from "../../redis-conf/users.ts";
import { configProblem } from "../../redis-conf/validate.ts";
import { checkRestoreIsNew } from "../backups/restore.ts";
import { currentStage, type Decision } from "../common/decision.ts";
import { liveConf } from "../kubernetes/config-map.ts";
import { recordedDataFiles } from "../kubernetes/pvcs.ts";
import { checkMemory } from "../servers/capacity.ts";

type NetworkPolicySpec = { readonly podSelector?: LabelSelector; readonly policyTypes?: readonly string[] };

/** Kubernetes labels each pod with the name and a hash of 10 characters, and a label holds 63. */
const maxNameLength = 52;

/** Checked before the first revision is created, since a revision has the name in a label too. */
export function checkName(name: string): void {
  if (name.length <= maxNameLength) return;
  const problem = `the name has ${name.length} characters, and its pods allow ${maxNameLength}`;
  throw new BlockedError("InvalidSpec", `${problem}; create the Redkey under a shorter one`);
}

/** Throws `BlockedError`, or returns a wait that will end by itself. */
export function checkRevision(observed: Observed): Decision | undefined {
  const { spec, password, users, certificate, active } = observed;
  for (const input of [password, users, certificate])
    if (typeof input === "object" && "reason" in input) throw new BlockedError(input.reason, input.message);
  for (const secret of [observed.objects.issuerSecret, observed.objects.spareSecret]) checkFormat(secret);
  checkRestoreIsNew(observed);
  // A revision that has started is not checked again, so a stricter release cannot block a running cluster.
  const { pinned, conditions = [] } = active.status ?? {};
  if (pinned === undefined || conditions.some(({ reason }) => reason === "InvalidSpec")) {
    const problem = configProblem(spec.redisConfig ?? "", spec);
    if (problem !== undefined) throw new BlockedError("InvalidSpec", `config: ${problem}`);
    checkFields(observed);
    checkMemory(observed);
  }
  const problem = dataFilesProblem(observed);
  if (problem !== undefined) throw new BlockedError("InvalidSpec", `config: ${problem}`);
  return checkNames(observed);
}

/** The CRD refuses some of these too, but may be older than the operator or have been edited. */
function checkFields(observed: Observed): void {
  const { users = [], externalAccess, auth, backups, redisConfig = "" } = observed.spec;
  const conf = `${redisConfig}\n${liveConf(observed) ?? ""}`;
  const problems: [field: string, problem: string | false | undefined][] = [
    ...users.map((user): [string, string | undefined] => [`user ${user.name}`, userProblem(user, conf)]),
    ["externalAccess", externalAccess && !auth?.secret && users.length === 0 && "needs auth.secret or users"],
    ["backups.schedule", backups?.schedule !== undefined && scheduleProblem(backups.schedule)],
  ];
  const found = problems.find(([, problem]) => problem);
  if (found) throw new BlockedError("InvalidSpec", found.join(" "));
}

/** Refuses a config that moves the data files, since a server that does not find them starts empty. */
function dataFilesProblem(observed: Observed): string | undefined {
  const { spec, previousSpec, isApplied, pods, pvcs } = observed;
  if (isApplied || isEphemeral(spec)) return undefined;
  const wanted = dataFilesIn(redisConf(spec));
  const present = recordedDataFiles(pvcs) ?? (previousSpec && dataFilesIn(redisConf(previousSpec)));
  if (present === undefined) {
    const outsideVolume = (["dir", "cluster-config-file"] as const).find(
      (name) => !`${wanted[name]}/`.startsWith(`${dataFolder}/`),
    );
    return outsideVolume && pvcs.length === 0
      ? `${outsideVolume} must be within ${dataFolder}, where the volume is`
      : undefined;
  }
  const [moved, ...others] = (Object.keys(wanted) as (keyof DataFiles)[]).filter(
    (name) => wanted[name] !== present[name],
  );
  if (moved === "appendonly" && others.length === 0)
    return pods.some(({ isRunning }) => isRunning)
      ? undefined
      : `appendonly can change only while the servers run; start them with appendonly ${present.appendonly} first`;
  return moved && `${moved} must stay ${present[moved]}, or the servers would not find the files on their volumes`;
}

/** All names are checked before any object is created, so a name conflict never leaves half a cluster. */
function checkNames(observed: Observed): Decision | undefined {
  const { foreign, redkey, spec } = observed;
  const taken = [
    ...objectKeys.flatMap((key) => (isWanted(key, observed) ? (foreign[key] ?? []) : [])),
    ...[...(observed.podServices?.values() ?? [])].filter((service) => !isOwnedBy(redkey, service)),
  ];
  for (const found of taken) {
    const [what, owner] = [`${found.kind} ${found.metadata.name}`, controllerOf(found)];
    if (owner?.kind === redkey.kind && owner.name === redkey.metadata.name) {
      const message = `${what} belongs to an earlier Redkey of this name, and is not gone yet`;
      return { is: "waiting", ...currentStage(observed), actions: [], reason: "EarlierObject", message };
    }
    // The user's own NetworkPolicy for these pods replaces the default one.
    if (found === foreign.networkPolicy && spec.networkPolicy === undefined && selectsPods(found, observed)) continue;
    throw new BlockedError(
      "ForeignObject",
      `${what} exists and does not belong to this Redkey; remove it, or choose another name`,
    );
  }
  return undefined;
}

function selectsPods(policy: KubeObject, { redkey, spec }: Observed): boolean {
  const { podSelector = {}, policyTypes = [] } = (policy as { spec?: NetworkPolicySpec }).spec ?? {};
  return (
    policyTypes.includes("Ingress") &&
    matchesSelector(podSelector, labelsAndAnnotations(redkey.metadata.name, spec).labels)
  );
}
