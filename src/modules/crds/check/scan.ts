/** Puts every object of a CRD through its passages, a page at a time, and notes what each finding does to it. */
import type { JsonObject } from "../../../formats/json.ts";
import { messageOf } from "../../../formats/text.ts";
import { Pacer } from "../../../kube/async/timing.ts";
import { effectsOn } from "../impact/effects.ts";
import { type Doubt, type Scan, type Sighting, sightingOf } from "../impact/grade.ts";
import type { Judge } from "../impact/validation.ts";
import type { Passages } from "../impact/version-checks.ts";
import type { ObjectLister } from "../observe/objects.ts";
import type { Ratcheting } from "../schema/ratcheting.ts";

export interface ScanOptions extends Ratcheting {
  readonly list: ObjectLister;
  /** Pruning of a value that equals its old default is a loss too. */
  readonly isStrict?: boolean;
  readonly judge?: Judge;
  /** Keeps the objects that it cannot decide on, for a server to. */
  readonly keepsUndecided?: boolean;
  readonly onProgress?: (version: string, count: number) => void;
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
            const { hits, read } = effectsOn(object as unknown as JsonObject, passage, options.judge, options);
            for (const { effect, ...hit } of hits) {
              const found = { ...hit, ref: { namespace, name } };
              if (effect !== "undecided") part.sightings.push(sightingOf(found, effect, options));
              else if (!hit.finding.probe?.proved)
                part.doubts.push({
                  ...found,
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
