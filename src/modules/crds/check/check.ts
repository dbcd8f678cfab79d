/** What a change to a CRD would do to the objects in a cluster. It changes nothing there. */
import { messageOf } from "../../../formats/text.ts";
import type { Client } from "../../../kube/client.ts";
import { hasCode } from "../../../kube/errors.ts";
import { Crd, type LiveCrd, manifestOf, resourceOf } from "../crd.ts";
import { change } from "../diff/change.ts";
import { diffCrd } from "../diff/diff.ts";
import { type Finding, lossAnnotation, lossTokensOf, type Report, type Unverified } from "../finding.ts";
import type { Judge } from "./effects.ts";
import { graded } from "./grade.ts";
import { blindSpotsOf, passagesOf } from "./passages.ts";
import { type Scan, type ScanOptions, scan, sightingOf } from "./scan.ts";

export interface CheckOptions {
  readonly isStrict?: boolean;
  readonly asksServer?: boolean;
  readonly progress: (text: string) => void;
}

export interface Checked {
  readonly next: Crd;
  readonly live: LiveCrd | undefined;
  readonly report: Report;
}

const progressEvery = 10_000;

export async function check(client: Client, next: Crd, options: CheckOptions): Promise<Checked> {
  const crd = next.metadata.name;
  for (let attempt = 1; ; attempt += 1) {
    const live = await client.get(Crd, next.metadata);
    const differences = diffCrd(live, next);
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

export function listing(client: Client, live: Crd): ScanOptions["list"] {
  return (version) => client.pages(resourceOf(live, version));
}

export function counting(crd: Crd, progress: CheckOptions["progress"]): ScanOptions["onProgress"] {
  return (version, count) => {
    if (count > 0 && count % progressEvery === 0) progress(`${crd.metadata.name} ${version}: ${count} objects read`);
  };
}

/** `list` may give the objects from elsewhere than the cluster. */
export async function checkObjects(
  client: Client,
  live: Crd,
  next: Crd,
  differences: readonly Finding[],
  { isStrict, asksServer, progress }: CheckOptions,
  list = listing(client, live),
): Promise<Pick<Report, "findings" | "unverified">> {
  const crd = next.metadata.name;
  const passages = passagesOf(live, next, differences);
  const hasRules = [...passages.values()]
    .flat()
    .some(({ findings, bystanders }) => bystanders.length > 0 || findings.some(({ probe }) => probe?.cel));
  const judge: Judge | undefined = hasRules ? (await import("./cel.ts")).holds : undefined;
  const options = {
    list,
    judge,
    isStrict,
    ratchets: await ratchets(client),
    keepsUndecided: asksServer,
    onProgress: counting(live, progress),
  };
  const scanned = await scan(passages, options);
  const { settled, problem } = asksServer
    ? await settle(client, next, scanned, options)
    : { settled: scanned, problem: undefined };
  const { findings, unverified } = graded(crd, differences, settled);
  const whole = (message: string): Unverified => ({ crd, version: "", path: "", message });
  return {
    findings,
    unverified: [
      ...unverified,
      ...(problem === undefined ? [] : [whole(`the server could not be asked: ${problem}`)]),
      ...(passages.size === 0 ? [whole("no version is served, so its objects cannot be read")] : []),
      ...(scanned.objectCount > 0 ? blindSpotsOf(live, next, differences) : []),
    ],
  };
}

async function settle(
  client: Client,
  next: Crd,
  scanned: Scan,
  options: ScanOptions,
): Promise<{ settled: Scan; problem?: string }> {
  if (scanned.doubts.length === 0) return { settled: scanned };
  try {
    const { invalid, open } = await (await import("./server-validate.ts")).askServer(client, next, scanned.doubts);
    const sightings = [...scanned.sightings, ...invalid.map((doubt) => sightingOf(doubt, "invalid", options))];
    return { settled: { ...scanned, sightings, doubts: open } };
  } catch (error) {
    return { settled: scanned, problem: messageOf(error) };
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

async function ratchets(client: Client): Promise<boolean> {
  const { minor } = (await client.request({ method: "GET", path: "/version", action: "get the server's version" })) as {
    minor?: string;
  };
  return Number.parseInt(minor ?? "", 10) >= 30;
}
