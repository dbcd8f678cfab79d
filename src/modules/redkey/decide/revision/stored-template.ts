/** A revision's pod template is rendered once and stored in `status.pinned`, so upgrading Keelson restarts no pod. */
import type { JsonObject } from "../../../../formats/json.ts";
import type { PodTemplate } from "../../../../kube/objects/kinds.ts";
import { BlockedError } from "../../api/blocked-error.ts";
import { isSharded } from "../../api/features.ts";
import { checksumAnnotation } from "../../api/kind.ts";
import { serverContainer } from "../../api/names.ts";
import type { Revision } from "../../api/revision.ts";
import { podCountOf } from "../../api/revision-spec.ts";
import { affectsPods, checksumOf, podTemplateOf, relabelled } from "../../manifests/pod-template.ts";
import { hasTemplateHash, withTemplateHash } from "../../manifests/template-hash.ts";
import type { Observed } from "../../observe/observed.ts";
import { hasCurrentStatus } from "../../observe/pods.ts";
import { currentStage, type Decision } from "../common/decision.ts";
import { renderOrBlock } from "../kubernetes/apply.ts";
import { mountsAuthFile } from "../kubernetes/config-map.ts";
import { hasTemplate } from "../kubernetes/stateful-set-manifest.ts";

export type StoredTemplate = { readonly version: number; readonly podTemplate: JsonObject };

export function templateToStore(observed: Observed): StoredTemplate {
  const { redkey, spec, environment, objects } = observed;
  const defaultImage = newerImage(observed) ?? environment.defaultImage;
  const template = renderOrBlock(() => podTemplateOf(redkey.metadata.name, spec, { ...environment, defaultImage }));
  const live = objects.statefulSet;
  // Adding only the hash would outdate pods that already have this template.
  const staysWithoutHash = live !== undefined && hasTemplate(live, template) && !hasTemplateHash(live.spec.template);
  return { version: 1, podTemplate: staysWithoutHash ? template : withTemplateHash(template) };
}

export function storedTemplateOf({ status }: Revision): JsonObject | undefined {
  const { pinned } = status ?? {};
  if (pinned === undefined || pinned.version === 1) return pinned?.podTemplate as JsonObject | undefined;
  throw new BlockedError(
    "UnknownFormat",
    `the pinned template is in format ${pinned.version}, which this Keelson does not know`,
  );
}

export function storeTemplate(observed: Observed): Decision {
  const { redkey, spec, previousSpec, applied, objects } = observed;
  const acted = { is: "acted", ...currentStage(observed), actions: [] } as const;
  const inherited = applied && previousSpec && !affectsPods(previousSpec, spec) && storedTemplateOf(applied);
  // Pods of Redkey Operator's would read the users from the ConfigMap, so they are replaced.
  const needsAuthFile = Boolean(spec.users?.length) || spec.externalAccess !== undefined;
  if (inherited && (!needsAuthFile || mountsAuthFile(inherited as unknown as PodTemplate))) {
    const podTemplate = relabelled(inherited, redkey.metadata.name, previousSpec, spec);
    return { ...acted, statusUpdate: { pinned: { version: 1, podTemplate } } };
  }
  if (objects.statefulSet !== undefined && !hasCurrentStatus(objects.statefulSet))
    return { ...acted, is: "waiting", reason: "WaitingForPods" };
  const adopted = needsAuthFile || spec.tls ? undefined : adoptUpstreamTemplate(observed);
  return { ...acted, statusUpdate: adopted ?? { pinned: templateToStore(observed) } };
}

/** The current image, if the servers run a later version than the default image, which could not read their data. */
function newerImage({ previousSpec, applied, environment, active, reachable }: Observed): string | undefined {
  const template = applied?.status?.pinned?.podTemplate as PodTemplate | undefined;
  const offered = /:(\d+\.\d+)[^/]*$/.exec(environment.defaultImage)?.[1];
  if (previousSpec === undefined || previousSpec.image || offered === undefined) return undefined;
  const versions = [...reachable.map(({ server }) => server), ...Object.values(active.status?.nodes ?? {})];
  const isNewer = versions.some(
    ({ version = "" }) => (/\d+\.\d+/.exec(version)?.[0] ?? "").localeCompare(offered, "en", { numeric: true }) > 0,
  );
  return isNewer ? template?.spec.containers.find(({ name }) => name === serverContainer)?.image : undefined;
}

/** Stores the template that Redkey Operator wrote, if it matches this revision. */
function adoptUpstreamTemplate({
  redkey,
  active,
  spec,
  previousSpec,
  isApplied,
  objects,
  pods,
}: Observed): Decision["statusUpdate"] {
  const { statefulSet } = objects;
  if (statefulSet === undefined || mountsAuthFile(statefulSet.spec.template)) return undefined;
  const { template, replicas = 0 } = statefulSet.spec;
  const pinned = { version: 1, podTemplate: template as unknown as JsonObject };
  if (isApplied || (previousSpec === undefined && spec.sequence === 1)) return { pinned };
  if (previousSpec === undefined) return undefined;

  const checksum = template.metadata?.annotations?.[checksumAnnotation];
  const isMixed = pods.some(({ isOutdated }) => isOutdated);
  const { status, substatus } = active.status ?? {};
  const isPastItsStart = !["", "AddingExtraNode", "FastUpgrading"].includes(substatus?.status ?? "");
  const hasBegun = status === "Upgrading" && (isMixed || replicas > podCountOf(spec) || isPastItsStart);
  if (hasBegun && checksum === checksumOf(spec, spec.image ?? "") && isSharded(spec))
    return { pinned, upgrade: "RollingNPlusOne" };
  const isAsLastApplied =
    !isMixed && (checksum === undefined || checksum === checksumOf(previousSpec, previousSpec.image ?? ""));
  if (!isAsLastApplied || affectsPods(previousSpec, spec)) return undefined;
  return {
    pinned: { ...pinned, podTemplate: relabelled(pinned.podTemplate, redkey.metadata.name, previousSpec, spec) },
  };
}
