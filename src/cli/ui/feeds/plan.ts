/** The content of the plan's page. */
import type { PlannedObject, PlanStep } from "../../../runtime/plan/plan.ts";
import type { DetailContext } from "../../../runtime/status/detail.ts";
import { planOf } from "../../plan/plan.ts";
import type { PlanPage } from "../api/snapshot.ts";
import type { Manifests } from "./manifests.ts";

/** A change to an object of any other kind or namespace shows at the next periodic read. */
const maxWatches = 50;

/** It is computed again when an object changes that has the kind and namespace of one in the manifests or the plan. */
export async function readPlan(
  { client, watch }: DetailContext,
  namespace: string,
  manifests: Manifests,
): Promise<PlanPage> {
  const change = await manifests.read();
  const plan = await planOf(client, namespace, change);
  const given = change.manifests.map(({ object }) => ({
    ...object,
    namespace: object.metadata.namespace || namespace,
  }));
  const sources = new Map(
    [...given, ...plan.changes.flatMap(objectsIn)].map(({ apiVersion, kind, namespace }) => [
      `${apiVersion} ${kind} ${namespace}`,
      { apiVersion, kind, namespace },
    ]),
  );
  for (const source of [...sources.values()].slice(0, maxWatches)) watch(source);
  return { ...plan, areManifestsReread: manifests.areReread };
}

function objectsIn({ object, by, consequences }: PlanStep): PlannedObject[] {
  return [object ?? [], by ?? [], ...consequences.map(objectsIn)].flat();
}
