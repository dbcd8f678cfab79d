/** What a change to a CRD would do to the objects in a cluster. It changes nothing there. */
import type { Client } from "../../../kube/client.ts";
import { hasCode } from "../../../kube/errors.ts";
import { Crd, type LiveCrd } from "../crd.ts";
import { change } from "../diff/change.ts";
import { diffCrd } from "../diff/diff.ts";
import { type Finding, lossAnnotation, type Report } from "../finding.ts";
import type { Release } from "../helm.ts";
import { creation, type Merge, merge } from "../installer.ts";
import { lossTokenOf, risksIn } from "../loss-token.ts";
import { proven } from "../proof/proven.ts";
import { checkData, type DataOptions } from "./data.ts";
import { checkManagedFields, type ManagedFieldsOptions } from "./managed-fields.ts";

/** A file against the live CRD, before any object has been read. */
export interface Plan extends Merge {
  readonly live: LiveCrd | undefined;
  readonly file: Crd;
  readonly differences: readonly Finding[];
  /** What lets the update past the guard. Absent if nothing changes. */
  readonly token: string | undefined;
  /** What the server says of the definition itself. */
  readonly judged: Pick<Report, "findings" | "unverified">;
}

export async function check(client: Client, file: Crd, options: DataOptions): Promise<Report> {
  return examine(client, await plan(client, file), options);
}

/** A CRD that does not exist yet is made as one of `release`. */
export async function plan(client: Client, file: Crd, release?: Release): Promise<Plan> {
  for (let attempt = 1; attempt <= 5; attempt += 1) {
    const live = await client.get(Crd, file.metadata);
    const merged = live ? merge(live, file) : creation(file, release);
    const found = diffCrd(live, merged.next);
    const token = live && found.length > 0 ? lossTokenOf(risksIn(live, merged.next, found)) : undefined;
    const judged = await dryRun(client, live, merged.next, token);
    if (judged !== "stale")
      return { ...merged, live, file, differences: await proven(found, live, merged.next), token, judged };
  }
  throw new Error(`${file.metadata.name} keeps changing, so it cannot be checked`);
}

export async function examine(
  client: Client,
  { live, next, differences, token, judged }: Plan,
  options: DataOptions & ManagedFieldsOptions,
): Promise<Report> {
  const parts = [
    await checkData(client, live, next, differences, options),
    ...(live ? [await checkManagedFields(client, live, next, options)] : []),
    judged,
  ];
  const findings = parts.flatMap((part) => part.findings);
  const mayLose = token !== lossTokenOf([]) || findings.some(({ severity }) => severity === "loss");
  return {
    findings,
    unverified: parts.flatMap(({ unverified }) => unverified),
    lossTokens: token !== undefined && mayLose ? { [next.metadata.name]: token } : {},
  };
}

/** The whole object that an update of `live` sends. It fails if the CRD has changed since. */
export function updateOf(live: LiveCrd, next: Crd, token: string | undefined): Crd {
  const { labels, annotations } = next.metadata;
  const all = token === undefined ? annotations : { ...annotations, [lossAnnotation]: token };
  return { ...next, metadata: { ...live.metadata, labels, annotations: all, managedFields: undefined } };
}

/** The server alone can judge structure and the cost of rules. The token keeps our own guard from answering for it. */
async function dryRun(
  client: Client,
  live: LiveCrd | undefined,
  next: Crd,
  token: string | undefined,
): Promise<Plan["judged"] | "stale"> {
  const where = { crd: next.metadata.name, version: "" };
  try {
    if (live === undefined) await client.create(Crd, next, { dryRun: true, strict: true });
    else await client.update(Crd, updateOf(live, next, token), { dryRun: true, strict: true });
    return { findings: [], unverified: [] };
  } catch (error) {
    if (hasCode(error, 409)) return "stale";
    if (hasCode(error, 400, 413, 422))
      return { findings: [{ ...change("server-refused", error.message), ...where }], unverified: [] };
    // A guard that is down answers 500.
    if (!hasCode(error, 403, 500)) throw error;
    return {
      findings: [],
      unverified: [{ ...where, path: "", message: `the server has not judged it: ${error.message}` }],
    };
  }
}
