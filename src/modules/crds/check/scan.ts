/** Runs the version checks on every object of a CRD, a page at a time. */
import { messageOf } from "../../../formats/text.ts";
import { Pacer } from "../../../kube/async/timing.ts";
import { asJson } from "../api/crd.ts";
import { effectsOn } from "../impact/effects.ts";
import { type ObjectEffect, objectEffectOf, type ScanResult, type UndecidedEffect } from "../impact/grade.ts";
import type { RuleEvaluator } from "../impact/validation.ts";
import type { VersionChecks } from "../impact/version-checks.ts";
import type { ObjectLister } from "../observe/objects.ts";
import type { Ratcheting } from "../schema/ratcheting.ts";

export interface ScanOptions extends Ratcheting {
  readonly list: ObjectLister;
  /** Pruning of a value that equals its old default is a loss too. */
  readonly isStrict?: boolean;
  readonly evaluate?: RuleEvaluator;
  /** Keeps each object with an undecided effect, so that the API server can validate it. */
  readonly keepsUndecided?: boolean;
  readonly onProgress?: (version: string, count: number) => void;
}

export async function scan(checks: VersionChecks, options: ScanOptions): Promise<ScanResult> {
  const result = {
    effects: [] as ObjectEffect[],
    undecided: [] as UndecidedEffect[],
    failures: new Map<string, string>(),
    objectCount: 0,
  };
  const pacer = new Pacer();
  for (const [listed, all] of checks) {
    let part = { effects: [] as ObjectEffect[], undecided: [] as UndecidedEffect[], count: 0 };
    try {
      for await (const { items, first } of options.list(listed)) {
        if (first) part = { effects: [], undecided: [], count: 0 };
        for (const object of items) {
          if (pacer.due) await pacer.yield();
          const { namespace, name } = object.metadata;
          for (const check of all) {
            const { effects, read } = effectsOn(asJson(object), check, options.evaluate, options);
            for (const { effect, ...fieldEffect } of effects) {
              const found = { ...fieldEffect, ref: { namespace, name } };
              if (effect !== "undecided") part.effects.push(objectEffectOf(found, effect, options));
              else if (!fieldEffect.finding.probe?.withProof)
                part.undecided.push({
                  ...found,
                  version: check.version,
                  object: options.keepsUndecided ? read : undefined,
                });
            }
          }
        }
        part.count += items.length;
        options.onProgress?.(listed, part.count);
      }
    } catch (error) {
      result.failures.set(listed, messageOf(error));
    }
    result.effects = result.effects.concat(part.effects);
    result.undecided = result.undecided.concat(part.undecided);
    result.objectCount = Math.max(result.objectCount, part.count);
  }
  return result;
}
