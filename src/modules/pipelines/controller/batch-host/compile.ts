/** Prepares a controller to run: looks its kinds up in discovery, and compiles its pipeline. */

import { sameJson, stringifyJson } from "../../../../formats/json.ts";
import { messageOf } from "../../../../formats/text.ts";
import type { FoundResource } from "../../../../kube/client/discovery.ts";
import { UnavailableError } from "../../../../kube/errors.ts";
import type { Cluster } from "../../cluster/cluster.ts";
import type { CompileOptions, FieldPath, Program } from "../../engine/engine.ts";
import {
  type Condition,
  compileCondition,
  compileController,
  loadRegexpIfUsed,
  PipelineError,
} from "../../engine/engine.ts";
import type { ControllerConfig, KindRef, SourceConfig } from "../../spec/parse.ts";

export interface CompiledController {
  /** One entry for each source or target: its resource if it is native, else `undefined`. */
  readonly sources: readonly (FoundResource | undefined)[];
  readonly targets: readonly (FoundResource | undefined)[];
  /** Absent for a controller that has been removed, and only retracts. */
  readonly program: Program | undefined;
  /** For each target, its `createWhen`. */
  readonly conditions: readonly (Condition | undefined)[];
}

export class CompileError extends Error {
  readonly why: "invalid" | "kind-not-found" | "unavailable";

  constructor(why: CompileError["why"], message: string) {
    super(message);
    this.why = why;
  }
}

/** Throws `CompileError`. */
export async function compile(
  config: ControllerConfig,
  cluster: Pick<Cluster, "search">,
  options?: CompileOptions,
): Promise<CompiledController> {
  const { name, dialect, pipeline, problem } = config;
  if (problem !== undefined) throw new CompileError("invalid", problem);
  const find = async ({ field, owner, group, version, kind }: KindRef): Promise<FoundResource | undefined> =>
    owner !== undefined
      ? undefined
      : cluster.search(group, version, kind).catch((error: unknown) => {
          const why =
            error instanceof UnavailableError && error.reason === "KindNotFound" ? "kind-not-found" : "unavailable";
          throw new CompileError(why, `controller ${name}: ${field}: ${messageOf(error)}`);
        });
  const [sources, targets] = [[] as (FoundResource | undefined)[], [] as (FoundResource | undefined)[]];
  for (const source of config.sources) sources.push(source.type === "Watcher" ? await find(source) : undefined);
  for (const target of config.targets) targets.push(await find(target));

  const kinds = config.targets.map(
    ({ group, kind }, index) => `${group}/${(targets[index]?.kind ?? kind).toLowerCase()}`,
  );
  if (new Set(kinds).size < kinds.length)
    throw new CompileError("invalid", `controller ${name}: two targets are of one kind`);
  if (config.sources.length === 0) return { sources, targets, program: undefined, conditions: [] };
  await loadRegexpIfUsed([pipeline, ...config.targets.map(({ createWhen = null }) => createWhen)]);
  const text = {
    name,
    dialect,
    pipeline,
    sources: config.sources.map(({ kind, as, type }, index) => ({ kind: sources[index]?.kind ?? kind, as, type })),
    targets: config.targets.map(({ kind }, index) => ({ kind: targets[index]?.kind ?? kind })),
  };
  try {
    const conditions = config.targets.map(({ field, createWhen }) =>
      createWhen === undefined
        ? undefined
        : compileCondition(createWhen, `controller ${name}: ${field}.createWhen`, dialect, options),
    );
    return { sources, targets, conditions, program: compileController(text, options) };
  } catch (error) {
    throw error instanceof PipelineError ? new CompileError("invalid", error.message) : error;
  }
}

export function sameKinds(left: CompiledController, right: CompiledController): boolean {
  return stringifyJson([left.sources, left.targets]) === stringifyJson([right.sources, right.targets]);
}

/** The fields that the rows of a target may copy from objects of the target's own kind. */
export function copiedFields(
  { config, compiled }: { config: ControllerConfig; compiled: CompiledController },
  target: number,
): FieldPath[] {
  // A view may hold copies of objects of any kind, so it counts too.
  const mayBeTarget = ({ type }: SourceConfig, found: FoundResource | undefined): boolean =>
    type === "Watcher" && (found === undefined || sameJson(found, compiled.targets[target]));
  return config.sources.flatMap((source, at) =>
    mayBeTarget(source, compiled.sources[at]) ? (compiled.program?.copiedFields(target, at) ?? []) : [],
  );
}
