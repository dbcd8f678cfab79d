import { compareQuantities } from "../../formats/quantity.ts";
import { messageOf } from "../../formats/text.ts";
import { hasCode } from "../../kube/errors.ts";
import type { StatefulSet } from "../../kube/kinds.ts";
import type { KubeObject, Resource } from "../../kube/objects.ts";
import { clusterLabel, componentLabel } from "./kind.ts";
import type { Turn } from "./turn.ts";

type Claim = KubeObject & {
  readonly spec?: { readonly resources?: { readonly requests?: { readonly storage?: string } } };
  readonly status?: { readonly phase?: string };
};
const Claim: Resource<Claim> = {
  apiVersion: "v1",
  kind: "PersistentVolumeClaim",
  plural: "persistentvolumeclaims",
  namespaced: true,
};

/** Those of pods that have been scaled away too. */
export async function claimsOf({ redkey: { metadata }, context }: Pick<Turn, "redkey" | "context">): Promise<Claim[]> {
  const labelSelector = { matchLabels: { [clusterLabel]: metadata.name, [componentLabel]: "redis" } };
  const stem = `data-${metadata.name}-`;
  const all = await context.client.list(Claim, { namespace: metadata.namespace, labelSelector });
  return all.filter(({ metadata: { name } }) => name.startsWith(stem) && /^\d+$/.test(name.slice(stem.length)));
}

function isSmaller(size: unknown, wanted: string | undefined): boolean {
  return size !== undefined && wanted !== undefined && (compareQuantities(String(size), wanted) ?? 0) < 0;
}

/** Its claim template cannot be edited, so it has to be made again for later pods to get the new size. */
export function hasSmallTemplate({ spec }: StatefulSet, { storage, override }: Turn["spec"]): boolean {
  const isOverridden = (override?.statefulSet as { spec?: { volumeClaimTemplates?: unknown[] } } | undefined)?.spec
    ?.volumeClaimTemplates?.length;
  const template = spec.volumeClaimTemplates?.find(({ metadata }) => metadata?.name === "data");
  return !isOverridden && isSmaller(template?.spec?.resources?.requests?.storage, storage);
}

/** Resolves to why a claim cannot grow, if one cannot. That stops nothing else, since the spec can never go back. */
export async function growClaims(turn: Turn): Promise<string | undefined> {
  const { storage } = turn.spec;
  if (!storage) return undefined;
  let refusal: string | undefined;
  for (const { metadata, spec, status } of await claimsOf(turn)) {
    if (status?.phase !== "Bound" || !isSmaller(spec?.resources?.requests?.storage, storage)) continue;
    const patch = { metadata: { uid: metadata.uid }, spec: { resources: { requests: { storage } } } };
    await turn.context.client.patch(Claim, metadata, "merge", patch).catch((error: unknown) => {
      if (!hasCode(error, 403, 422)) throw error;
      refusal ??= messageOf(error);
    });
  }
  return refusal;
}
