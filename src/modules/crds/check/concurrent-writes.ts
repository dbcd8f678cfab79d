/** The objects that were written while `apply` ran, and so may be in neither its check nor its backup. */
import type { JsonObject } from "../../../formats/json.ts";
import type { Client } from "../../../kube/client/client.ts";
import { isLater } from "../../../kube/client/resource-versions.ts";
import { type KubeObject, keyOf } from "../../../kube/objects/object.ts";
import { type LiveCrd, schemaOf, servedVersionsOf, type Version } from "../api/crd.ts";
import { type Report, unverifiedIn } from "../api/finding.ts";
import type { ObjectWatch } from "../observe/object-watch.ts";
import { addMissingFields } from "../schema/missing-fields.ts";
import { checkData, type DataOptions } from "./data.ts";
import type { CheckedPlan } from "./update.ts";

/** CRDs and their objects share one etcd, so their resource versions can be compared. */
export function isWrittenAfter({ metadata }: KubeObject, crd: LiveCrd): boolean {
  return isLater(metadata.resourceVersion, crd.metadata.resourceVersion);
}

/** Reports only the findings that affect a watched state for which `isWanted` is true. */
export async function checkConcurrentWrites(
  client: Client,
  { live, next, differences }: CheckedPlan,
  watch: ObjectWatch,
  options: DataOptions,
  isWanted: (state: KubeObject) => boolean = () => true,
): Promise<Report> {
  const statesIn = (version: string): KubeObject[] => watch.statesIn(version).flat().filter(isWanted);
  const hasWrites = live !== undefined && servedVersionsOf(live).some(({ name }) => statesIn(name).length > 0);
  const list = async function* (version: string): AsyncGenerator<{ items: KubeObject[]; first: boolean }> {
    yield { items: statesIn(version), first: true };
  };
  const { findings = [], unverified = [] } = hasWrites
    ? await checkData(client, live, next, differences, options, list)
    : {};
  const message = "cannot be watched, so what is written during the update is neither checked nor saved";
  const unwatched = [...watch.failures].map(([version, why]) =>
    unverifiedIn(next.metadata.name, version, `${message}: ${why}`),
  );
  return {
    findings: findings.filter(({ objects }) => objects?.length),
    unverified: [...unverified, ...unwatched],
    lossTokens: {},
  };
}

/**
 * The objects that `late` names, each merged from all its states, since a write under the new schema may erase a value.
 */
export function affectedConcurrentWrites(watch: ObjectWatch, version: Version, late: Report): KubeObject[] {
  const keys = new Set(late.findings.flatMap(({ objects = [] }) => objects.map(keyOf)));
  const affected = watch.statesIn(version.name).filter(([state]) => state && keys.has(keyOf(state.metadata)));
  return (affected as unknown as JsonObject[][]).map((states) =>
    states.reduceRight((later, state) => addMissingFields(later, state, schemaOf(version)).value),
  ) as unknown as KubeObject[];
}
