import { type LabelSelector, matchesSelector } from "../../../formats/selector.ts";
import { nearest } from "../../../formats/text.ts";
import { overrideKeys, profileKeys, sharedKeys } from "../api/annotations/options.ts";
import { type GateMode, gateLabel, gateLabelOf, isHeld, whyNotHoldable } from "../api/gate.ts";
import { isMigrationKey } from "../api/profile.ts";
import { enabledKey, isDeployment, type Workload } from "../api/workload.ts";
import type { Plan, ValidPlan } from "../job/plan.ts";

const withPrefix = (keys: readonly string[]): string[] => keys.map((key) => `keelson.dev/${key}`);
const keysOfBothProfiles = [enabledKey, ...withPrefix(sharedKeys)];
const knownKeys = [enabledKey, ...withPrefix([...profileKeys, ...overrideKeys, ...sharedKeys])];

/** Warnings about settings that are valid but probably a mistake. */
export function adviceFor(workload: Workload, plan: Plan, gate?: GateMode): string[] {
  const misplaced = Object.keys(workload.metadata.annotations ?? {}).filter(isMigrationKey);
  const enabled = workload.spec.template.metadata?.annotations?.[enabledKey] ?? "false";
  return [
    misplaced.length > 0 &&
      `${misplaced.join(", ")} on the ${workload.kind} itself has no effect; move it to spec.template.metadata.annotations`,
    enabled !== "true" && enabled !== "false" && 'keelson.dev/migration-enabled counts only when it is exactly "true"',
    ...unusedKeys(workload, plan),
    ...(plan.is === "valid" ? [...jobAdvice(workload, plan), ...gateAdvice(workload, gate)] : []),
  ].filter((advice) => advice !== false);
}

function unusedKeys(workload: Workload, plan: Plan): (string | false)[] {
  const keys = Object.keys(workload.spec.template.metadata?.annotations ?? {}).filter(isMigrationKey);
  return keys.map((key) => {
    if (knownKeys.includes(key)) {
      const ignored = plan.is !== "off" && plan.profile.name === "openfga" && !keysOfBothProfiles.includes(key);
      return ignored && `${key} has no effect in the OpenFGA profile`;
    }
    const meant = nearest(key, knownKeys);
    return `${key} is not an annotation that Keelson knows${meant === undefined ? "" : `; did you mean ${meant}?`}`;
  });
}

function jobAdvice(workload: Workload, { profile, identity, job }: ValidPlan): (string | false)[] {
  const joinsApp = matchesSelector(workload.spec.selector as LabelSelector, job.spec.template.metadata?.labels);
  return [
    identity.version === "latest" &&
      `a new image under the tag "latest" starts no migration; use a version, a digest or ${profile.prefix}/migration-trigger`,
    joinsApp &&
      `${profile.prefix}/migration-labels match the ${workload.kind}'s selector, so its Services and PodDisruptionBudgets may count the migration's pod`,
  ];
}

/** Warnings about settings with which new pods are not held, or old pods go while they are. */
export function gateAdvice(workload: Workload, offered: GateMode | undefined): string[] {
  const { template } = workload.spec;
  const label = gateLabelOf(template);
  if (offered === undefined || label === "off") return [];
  const cause = whyNotHoldable(template, offered);
  if (cause !== undefined) {
    const isChosen = label === undefined && !isHeld(template) && (offered === "off" || offered === "written");
    return isChosen ? [] : [`new pods are not held for the migration: ${cause}`];
  }
  if (label !== undefined && !["strict", "best-effort"].includes(label))
    return [`label ${gateLabel} is neither strict, best-effort nor off, so it is taken as strict`];
  if (!isDeployment(workload))
    return [
      "a StatefulSet takes one replica down before its replacement is held, so it runs one short during a migration",
    ];

  const { replicas = 1, strategy } = workload.spec;
  if (strategy?.type === "Recreate")
    return ["with the Recreate strategy, nothing serves until the migration has succeeded"];
  // With no surge, Kubernetes forbids maxUnavailable: 0 and removes at least one old pod.
  if (Number.parseInt(String(strategy?.rollingUpdate?.maxSurge), 10) === 0)
    return [
      "old pods are removed while new ones are held; in strategy.rollingUpdate, raise maxSurge and set maxUnavailable to 0",
    ];
  const limit = strategy?.rollingUpdate?.maxUnavailable ?? "25%";
  const unavailable = typeof limit === "number" ? limit : Math.floor((Number.parseInt(limit, 10) * replicas) / 100);
  return unavailable > 0
    ? ["old pods are removed while new ones are held; set strategy.rollingUpdate.maxUnavailable to 0"]
    : [];
}
