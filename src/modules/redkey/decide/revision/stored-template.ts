/** A revision's pod template is chosen once and stored on it, so that no later release of Keelson renders it anew. */
import type { JsonObject } from "../../../../formats/json.ts";
import type { PodTemplate } from "../../../../kube/objects/kinds.ts";
import { BlockedError } from "../../api/blocked-error.ts";
import { checksumAnnotation } from "../../api/kind.ts";
import { serverContainer } from "../../api/names.ts";
import type { Revision } from "../../api/revision.ts";
import { affectsPods, checksumOf, podTemplateOf, relabelled } from "../../manifests/pod-template.ts";
import { carriesHash, withTemplateHash } from "../../manifests/template-hash.ts";
import type { Observation } from "../../observe/observed.ts";
import { isCaughtUp } from "../../observe/pods.ts";
import { type Decision, sameStage } from "../common/decision.ts";
import { sizeOf } from "../common/spec-change.ts";
import { rendered } from "../objects/apply.ts";
import { mountsAuthFile } from "../objects/config-map.ts";
import { hasTemplate } from "../objects/stateful-set-manifest.ts";

export type Pinned = { readonly version: number; readonly podTemplate: JsonObject };

export function pinFor(observation: Observation): Pinned {
  const { redkey, spec, site, objects } = observation;
  const defaultImage = newerImage(observation) ?? site.defaultImage;
  const template = rendered(() => podTemplateOf(redkey.metadata.name, spec, { ...site, defaultImage }));
  const live = objects.statefulSet;
  // The hash alone would make pods outdated that have this very template.
  const staysBare = live !== undefined && hasTemplate(live, template) && !carriesHash(live.spec.template);
  return { version: 1, podTemplate: staysBare ? template : withTemplateHash(template) };
}

export function pinnedTemplateOf({ status }: Revision): JsonObject | undefined {
  const { pinned } = status ?? {};
  if (pinned === undefined || pinned.version === 1) return pinned?.podTemplate as JsonObject | undefined;
  throw new BlockedError(
    "UnknownFormat",
    `the pinned template is in format ${pinned.version}, which this Keelson does not know`,
  );
}

export function pin(observation: Observation): Decision {
  const { redkey, spec, before, applied, objects } = observation;
  const acted = { is: "acted", ...sameStage(observation), actions: [] } as const;
  const inherited = applied && before && !affectsPods(before, spec) && pinnedTemplateOf(applied);
  if (inherited) {
    const podTemplate = relabelled(inherited, redkey.metadata.name, before, spec);
    return { ...acted, record: { pinned: { version: 1, podTemplate } } };
  }
  if (objects.statefulSet !== undefined && !isCaughtUp(objects.statefulSet))
    return { ...acted, is: "waiting", reason: "WaitingForPods" };
  return { ...acted, record: adoptedRecord(observation) ?? { pinned: pinFor(observation) } };
}

/** An earlier default may have brought a later release than today's does, whose keys today's could not read. */
function newerImage({ before, applied, site, active, reachable }: Observation): string | undefined {
  const template = applied?.status?.pinned?.podTemplate as PodTemplate | undefined;
  const offered = /:(\d+\.\d+)[^/]*$/.exec(site.defaultImage)?.[1];
  if (before === undefined || before.image || offered === undefined) return undefined;
  const versions = [...reachable.map(({ server }) => server), ...Object.values(active.status?.nodes ?? {})];
  const isNewer = versions.some(
    ({ version = "" }) => (/\d+\.\d+/.exec(version)?.[0] ?? "").localeCompare(offered, "en", { numeric: true }) > 0,
  );
  return isNewer ? template?.spec.containers.find(({ name }) => name === serverContainer)?.image : undefined;
}

/** Pins the template that Redkey Operator wrote, if that is the one which this revision asks for. */
function adoptedRecord({ redkey, active, spec, before, isApplied, objects, pods }: Observation): Decision["record"] {
  const { statefulSet } = objects;
  if (statefulSet === undefined || mountsAuthFile(statefulSet.spec.template)) return undefined;
  const { template, replicas = 0 } = statefulSet.spec;
  const pinned = { version: 1, podTemplate: template as unknown as JsonObject };
  if (isApplied || (before === undefined && spec.sequence === 1)) return { pinned };
  if (before === undefined) return undefined;

  const checksum = template.metadata?.annotations?.[checksumAnnotation];
  const isMixed = pods.some(({ isOutdated }) => isOutdated);
  const { status, substatus } = active.status ?? {};
  const isPastItsStart = !["", "AddingExtraNode", "FastUpgrading"].includes(substatus?.status ?? "");
  const hasBegun = status === "Upgrading" && (isMixed || replicas > sizeOf(spec) || isPastItsStart);
  if (hasBegun && checksum === checksumOf(spec, spec.image ?? "") && spec.mode !== "standalone")
    return { pinned, upgrade: "RollingNPlusOne" };
  const isAsApplied = !isMixed && (checksum === undefined || checksum === checksumOf(before, before.image ?? ""));
  if (!isAsApplied || affectsPods(before, spec)) return undefined;
  return { pinned: { ...pinned, podTemplate: relabelled(pinned.podTemplate, redkey.metadata.name, before, spec) } };
}
