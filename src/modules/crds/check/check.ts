import type { Client } from "../../../kube/client.ts";
import { hasCode } from "../../../kube/errors.ts";
import { Crd, type LiveCrd, manifestOf } from "../crd.ts";
import { change } from "../diff/change.ts";
import { diffCrd } from "../diff/diff.ts";
import { lossAnnotation, lossTokensOf, type Report } from "../finding.ts";
import { proven } from "../proof/proven.ts";
import { type CheckOptions, checkObjects } from "./objects.ts";

export interface Checked {
  readonly next: Crd;
  readonly live: LiveCrd | undefined;
  readonly report: Report;
}

export async function check(client: Client, next: Crd, options: CheckOptions): Promise<Checked> {
  const crd = next.metadata.name;
  for (let attempt = 1; ; attempt += 1) {
    const live = await client.get(Crd, next.metadata);
    const differences = await proven(diffCrd(live, next), live, next);
    const lossTokens = lossTokensOf(differences);
    const judged = await dryRun(client, live, next, lossTokens[crd]);
    if (judged === "stale" && attempt < 5) continue;
    if (judged === "stale") throw new Error(`${crd} keeps changing, so it cannot be checked`);
    const { findings, unverified } =
      live && differences.length > 0
        ? await checkObjects(client, live, next, differences, options)
        : { findings: differences, unverified: [] };
    return {
      next,
      live,
      report: {
        findings: [...findings, ...judged.findings],
        unverified: [...unverified, ...judged.unverified],
        lossTokens,
      },
    };
  }
}

/** The server alone can judge structure and the cost of rules. The token keeps our own guard from answering for it. */
async function dryRun(
  client: Client,
  live: LiveCrd | undefined,
  next: Crd,
  token: string | undefined,
): Promise<Pick<Report, "findings" | "unverified"> | "stale"> {
  const where = { crd: next.metadata.name, version: "" };
  const manifest = manifestOf(next);
  try {
    if (live === undefined) await client.create(Crd, manifest, { dryRun: true, strict: true });
    else {
      const annotations = {
        ...live.metadata.annotations,
        ...manifest.metadata.annotations,
        [lossAnnotation]: token ?? "",
      };
      const metadata = { ...live.metadata, annotations, managedFields: undefined };
      await client.update(Crd, { ...manifest, metadata }, { dryRun: true, strict: true });
    }
    return { findings: [], unverified: [] };
  } catch (error) {
    if (hasCode(error, 409)) return "stale";
    if (hasCode(error, 400, 413, 422))
      return { findings: [{ ...change("server-refused", error.message), ...where }], unverified: [] };
    if (!hasCode(error, 403)) throw error;
    return {
      findings: [],
      unverified: [{ ...where, path: "", message: `the server has not judged it: ${error.message}` }],
    };
  }
}
