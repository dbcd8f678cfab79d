/** What a change of schema would do to the objects that a cluster has. */
import { messageOf } from "../../../formats/text.ts";
import type { Client } from "../../../kube/client/client.ts";
import type { Crd } from "../api/crd.ts";
import type { CheckResult, Finding, Unverified } from "../api/finding.ts";
import { graded, type Scan, sightingOf } from "../impact/grade.ts";
import type { Judge } from "../impact/validation.ts";
import { blindSpotsOf, canPruneStored, passagesOf, pruningOnly } from "../impact/version-checks.ts";
import { listProgress, objectLister } from "../observe/objects.ts";
import { effectOf, ratchetingOf } from "../schema/ratcheting.ts";
import { type ScanOptions, scan } from "./scan.ts";

export interface CheckOptions {
  readonly isStrict?: boolean;
  readonly asksServer?: boolean;
  /** Looks for pruned values alone. Findings of other kinds stay as `diff` gave them. */
  readonly lossesOnly?: boolean;
  readonly progress: (text: string) => void;
}

/** `list` may give the objects from elsewhere than the cluster. */
export async function checkObjects(
  client: Client,
  live: Crd,
  next: Crd,
  differences: readonly Finding[],
  { isStrict, asksServer, lossesOnly, progress }: CheckOptions,
  list = objectLister(client, live),
): Promise<CheckResult> {
  if (differences.every(({ rule }) => rule === "cosmetic")) return { findings: differences, unverified: [] };
  const crd = next.metadata.name;
  const all = passagesOf(live, next, differences);
  const blindSpots = blindSpotsOf(live, next, differences);
  const passages = lossesOnly ? pruningOnly(all) : all;
  const hasRules = [...passages.values()]
    .flat()
    .some(
      ({ validates, findings, bystanders }) =>
        validates && [...findings, ...bystanders].some(({ probe }) => probe?.cel),
    );
  const judge: Judge | undefined = hasRules ? (await import("../schema/cel/evaluate.ts")).holds : undefined;
  const options = {
    list,
    judge,
    isStrict,
    ...(lossesOnly ? {} : ratchetingOf(await minorVersionOf(client))),
    keepsUndecided: asksServer,
    onProgress: listProgress(live, progress),
  };
  // A blind spot matters only if there are objects, which takes a list to tell.
  const [first] = all.keys();
  const isCounted = passages.size === 0 && blindSpots.length > 0 && first !== undefined;
  const scanned = await scan(isCounted ? new Map([[first, []]]) : passages, options);
  const { settled, problem } = asksServer
    ? await settle(client, next, scanned, options)
    : { settled: scanned, problem: undefined };
  const { findings, unverified } = graded(crd, differences, settled, lossesOnly);
  const whole = (message: string): Unverified => ({ crd, version: "", path: "", message });
  return {
    findings,
    unverified: [
      ...unverified,
      ...(problem === undefined ? [] : [whole(`the server could not be asked: ${problem}`)]),
      ...(all.size === 0 && (!lossesOnly || canPruneStored(live, next))
        ? [whole("no version is served, so its objects cannot be read")]
        : []),
      ...(scanned.objectCount > 0 ? blindSpots : []),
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
    const sightings = [...scanned.sightings, ...invalid.map((doubt) => sightingOf(doubt, effectOf(doubt), options))];
    return { settled: { ...scanned, sightings, doubts: open } };
  } catch (error) {
    return { settled: scanned, problem: messageOf(error) };
  }
}

async function minorVersionOf(client: Client): Promise<number> {
  const { minor } = (await client.request({ method: "GET", path: "/version", action: "get the server's version" })) as {
    minor?: string;
  };
  return Number.parseInt(minor ?? "", 10);
}
