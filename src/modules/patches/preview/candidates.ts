/** The objects that a Patch may write to, for previews, which have no watches to tell them. */
import type { Entry } from "../api/entry.ts";
import { throwFailure } from "../api/request-failures.ts";
import { candidateQuery, isCandidate, namedTarget, type TargetRef, targetRefOf } from "../api/target.ts";
import type { ClusterReader } from "../observe/cluster-reader.ts";

export interface Candidate {
  readonly ref: TargetRef;
  /** An entry that names this very object, which must therefore exist. */
  readonly namedBy?: Entry;
}

export async function listCandidates(entry: Entry, reader: ClusterReader): Promise<Candidate[]> {
  const resource = await reader.resolve(entry.targets);
  const namespace = resource.namespaced ? entry.targets.namespace : undefined;
  const named = namedTarget(entry.targets, resource.namespaced);
  if (named !== undefined) return [{ ref: named, namedBy: entry }];
  const found = await reader.client
    .list(resource, { ...candidateQuery(entry.targets), namespace, metadataOnly: true })
    .catch(throwFailure({ user: reader.user, verb: "list", resource, namespace }));
  return found.filter((object) => isCandidate(entry.targets, object)).map((object) => ({ ref: targetRefOf(object) }));
}
