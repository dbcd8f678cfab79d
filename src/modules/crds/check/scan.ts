/** Puts every object of a CRD through its passages, a page at a time, and notes what each finding does to it. */
import type { JsonObject } from "../../../formats/json.ts";
import { messageOf } from "../../../formats/text.ts";
import type { Page } from "../../../kube/client.ts";
import type { KubeObject } from "../../../kube/objects.ts";
import { Pacer } from "../../../kube/timing.ts";
import type { Effect, Finding, Severity, Touched } from "../finding.ts";
import { pathText, type ValuePath } from "../path.ts";
import { effectsOn, type Judge, type Passage } from "./effects.ts";
import type { Passages } from "./passages.ts";

export interface ScanOptions {
  readonly list: (version: string) => AsyncIterable<Pick<Page<KubeObject>, "items" | "first">>;
  /** Pruning of a value that equals its old default is a loss too. */
  readonly isStrict?: boolean;
  /** False before Kubernetes 1.30, where an invalid value stops every write. */
  readonly ratchets?: boolean;
  readonly judge?: Judge;
  /** Keeps the objects that it cannot decide on, for a server to. */
  readonly keepsUndecided?: boolean;
  readonly onProgress?: (version: string, count: number) => void;
}

export interface Sighting {
  readonly finding: Finding;
  readonly touched: Touched;
  readonly severity: Severity;
}

export interface Doubt {
  readonly finding: Finding;
  readonly version: string;
  readonly path: ValuePath;
  readonly ref: Pick<Touched, "namespace" | "name">;
  /** As it will be read. */
  readonly object?: JsonObject;
}

export interface Scan {
  readonly sightings: readonly Sighting[];
  readonly doubts: readonly Doubt[];
  /** Why a version could not be listed. */
  readonly failures: ReadonlyMap<string, string>;
  readonly objectCount: number;
}

export async function scan(passages: Passages, options: ScanOptions): Promise<Scan> {
  const whole = {
    sightings: [] as Sighting[],
    doubts: [] as Doubt[],
    failures: new Map<string, string>(),
    objectCount: 0,
  };
  const pacer = new Pacer();
  for (const [listed, all] of passages) {
    let part = { sightings: [] as Sighting[], doubts: [] as Doubt[], count: 0 };
    try {
      for await (const { items, first } of options.list(listed)) {
        if (first) part = { sightings: [], doubts: [], count: 0 };
        for (const object of items) {
          if (pacer.due) await pacer.giveWay();
          const { namespace, name } = object.metadata;
          for (const passage of all) {
            const { hits, read } = effectsOn(object as unknown as JsonObject, passage, options.judge);
            for (const { finding, path, effect, isDefault } of hits) {
              const ref = { namespace, name };
              if (effect !== "undecided")
                part.sightings.push(sightingOf({ finding, ref, path }, effect, options, isDefault));
              else
                part.doubts.push({
                  finding,
                  ref,
                  path,
                  version: passage.version,
                  object: options.keepsUndecided ? read : undefined,
                });
            }
          }
        }
        part.count += items.length;
        options.onProgress?.(listed, part.count);
      }
    } catch (error) {
      whole.failures.set(listed, messageOf(error));
    }
    whole.sightings = whole.sightings.concat(part.sightings);
    whole.doubts = whole.doubts.concat(part.doubts);
    whole.objectCount = Math.max(whole.objectCount, part.count);
  }
  return whole;
}

/** The values that one object would lose. `passages` are those of the version that it was read in. */
export function lossesIn(
  object: KubeObject,
  passages: readonly Passage[],
  options: Pick<ScanOptions, "isStrict"> = {},
): Sighting[] {
  const { namespace, name } = object.metadata;
  return passages
    .filter(({ prunes }) => prunes)
    .flatMap((passage) => effectsOn(object as unknown as JsonObject, { ...passage, validates: false }).hits)
    .map((hit) => sightingOf({ ...hit, ref: { namespace, name } }, "pruned", options, hit.isDefault))
    .filter(({ severity }) => severity === "loss");
}

export function sightingOf(
  { finding, ref, path }: Pick<Doubt, "finding" | "ref" | "path">,
  effect: Effect,
  { isStrict, ratchets = true }: Pick<ScanOptions, "isStrict" | "ratchets">,
  isDefault = false,
): Sighting {
  const section = path[0] === "spec" || path[0] === "status" ? path[0] : "other";
  const isMinor = !isStrict && isDefault;
  const severity = effect === "pruned" ? (isMinor ? "warn" : "loss") : effect === "defaulted" ? "warn" : "error";
  const touched = {
    ...ref,
    path: pathText(path),
    section,
    effect: effect === "invalid" && !ratchets ? "blocked" : effect,
  } as const;
  return { finding, severity, touched };
}
