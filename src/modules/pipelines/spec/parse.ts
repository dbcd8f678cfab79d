/** Validates a controller's spec and applies its defaults. The engine parses the pipeline itself. */
import { hashJson } from "../../../formats/hash.ts";
import { fitsDepth, isJsonObject, type Json } from "../../../formats/json.ts";
import { isDnsLabel, isDnsSubdomain } from "../../../formats/names.ts";
import type { LabelSelector } from "../../../formats/selector.ts";
import { selectorProblem } from "../../../formats/selector-problem.ts";
import { messageOf, nearest } from "../../../formats/text.ts";
import { parseDurationMs } from "../../../formats/time.ts";
import type { ControllerSpec, SourceSpec, TargetSpec, WrittenKind } from "../api/schema.ts";
import { type Dialect, dialectOf, type SourceInput } from "../engine/engine.ts";
import { operatorOfGroup, viewGroup } from "../views/store.ts";
import { type Predicate, parsePredicate } from "./predicate.ts";

/** The kind that a source or a target names. */
export interface KindRef {
  /** Its path in the spec, such as `sources[0]`. */
  readonly field: string;
  readonly group: string;
  readonly version?: string;
  readonly kind: string;
  /** For a view, the Operator that it belongs to. */
  readonly owner?: string;
}

export interface SourceConfig extends KindRef, SourceInput {
  readonly namespace?: string;
  readonly labelSelector?: LabelSelector;
  readonly predicate?: Predicate;
  readonly periodMs: number;
}

export interface TargetConfig extends KindRef, Pick<TargetSpec, "createWhen" | "takeOver" | "recreate" | "retain"> {
  readonly type: "Updater" | "Patcher";
  readonly retractDelayMs: number;
}

/** A controller's spec, validated and with defaults. */
export interface ControllerConfig {
  readonly name: string;
  readonly dialect: Dialect;
  readonly pipeline: Json;
  readonly sources: readonly SourceConfig[];
  readonly targets: readonly TargetConfig[];
  /** Set even if the spec is faulty, so that readers of its views wait instead of seeing them empty. */
  readonly viewsRead: readonly KindRef[];
  readonly viewsWritten: readonly (KindRef & { readonly isPatcher: boolean })[];
  /** A hash of the parts of the spec that decide which rows it has. */
  readonly revision?: string;
  readonly problem?: string;
  /** For a controller that has been removed: its entry in the status. */
  readonly removed?: Pick<WrittenKind, "namespaces" | "kept">;
}

/** The API server accepts ten times this depth, which would overflow the stack when hashing. */
const maxSpecDepth = 1000;

export function parseControllers(operator: string, specs: readonly ControllerSpec[]): ControllerConfig[] {
  return specs.map((spec) => parseController(operator, spec, specs));
}

/** Never throws. A faulty spec gives a config with a `problem`, and with no sources or targets. */
export function parseController(
  operator: string,
  spec: ControllerSpec,
  siblings: readonly ControllerSpec[],
): ControllerConfig {
  const written: [string, TargetSpec][] = [
    ...(spec.target ? [["target", spec.target] as [string, TargetSpec]] : []),
    ...(spec.targets ?? []).map((target, index): [string, TargetSpec] => [`targets[${index}]`, target]),
  ];
  const read = spec.sources.map((source, index): [string, SourceSpec] => [`sources[${index}]`, source]);
  const isView = ({ owner }: KindRef): boolean => owner !== undefined;
  const known = {
    name: spec.name,
    dialect: dialectOf(spec),
    pipeline: spec.pipeline ?? null,
    viewsRead: read
      .filter(([, { type }]) => type !== "Periodic" && type !== "OneShot")
      .map(([field, source]) => parseKindRef(operator, field, source))
      .filter(isView),
    viewsWritten: written
      .map(([field, target]) => ({ ...parseKindRef(operator, field, target), isPatcher: target.type === "Patcher" }))
      .filter(isView),
  };
  try {
    checkShape(spec, siblings, written.length);
    const sources = read.map(([field, source]) => parseSource(parseKindRef(operator, field, source), source));
    const targets = written.map(([field, target]) => parseTarget(parseKindRef(operator, field, target), target));
    const kinds = targets.map(({ group, kind, type }) => [group, kind, type]);
    const revision = hashJson([operator, known.dialect.name, spec.sources, spec.pipeline, kinds], 16);
    return { ...known, sources, targets, revision };
  } catch (error) {
    return { ...known, sources: [], targets: [], problem: `controller ${spec.name}: ${messageOf(error)}` };
  }
}

export function namespacesNamedBy(sources: readonly SourceConfig[]): string[] {
  return [...new Set(sources.flatMap(({ namespace, owner }) => (owner === undefined && namespace) || []))];
}

function checkShape(spec: ControllerSpec, siblings: readonly ControllerSpec[], targets: number): void {
  if (!fitsDepth(spec as Json, maxSpecDepth)) throw new Error(`it is nested more than ${maxSpecDepth} levels deep`);
  if (siblings.filter(({ name }) => name === spec.name).length > 1) throw new Error("another controller has its name");
  if (spec.sql !== undefined || spec.circuit !== undefined)
    throw new Error("sql and circuit are not supported; write a pipeline");
  if (spec.pipeline === undefined || spec.pipeline === null)
    throw new Error("pipeline is missing; [] passes every object on");
  if (spec.sources.length === 0) throw new Error("sources is empty");
  if (targets === 0 || (spec.target && spec.targets)) throw new Error("give exactly one of target and targets");
}

function parseKindRef(operator: string, field: string, { apiGroup, version, kind }: SourceSpec | TargetSpec): KindRef {
  const group = apiGroup === "core" ? "" : (apiGroup ?? viewGroup(operator));
  return { field, group, version: version || undefined, kind, owner: operatorOfGroup(group) };
}

function checkKindRef({ field, group, version, kind, owner }: KindRef): void {
  if (!/^[A-Za-z][\w-]*$/.test(kind)) throw new Error(`${field}.kind is not the name of a kind`);
  if (owner === undefined && group !== "" && !isDnsSubdomain(group))
    throw new Error(`${field}.apiGroup is not an API group; the version has a field of its own`);
  if (version !== undefined && !isDnsLabel(version)) throw new Error(`${field}.version is not a version`);
}

function parseSource(kindRef: KindRef, spec: SourceSpec): SourceConfig {
  const { field } = kindRef;
  checkKindRef(kindRef);
  const written = oneOf(`${field}.type`, spec.type, ["Watcher", "Periodic", "OneShot", "Lister"]);
  const type = written === "Lister" ? "Watcher" : written;
  const { as, labelSelector, predicate, parameters } = spec;
  const namespace = spec.namespace || undefined;
  if (kindRef.owner === undefined && namespace !== undefined && !isDnsLabel(namespace))
    throw new Error(`${field}.namespace is not a namespace name`);
  const problem = labelSelector && selectorProblem(labelSelector);
  if (problem) throw new Error(`${field}.labelSelector: ${problem}`);
  const period = type === "Periodic" && isJsonObject(parameters) ? parameters.period : undefined;
  const periodMs = durationAt(`${field}.parameters.period`, period ?? "5m");
  if (periodMs < 10) throw new Error(`${field}.parameters.period must be at least 10ms`);
  return {
    ...kindRef,
    as: as || undefined,
    type,
    namespace,
    labelSelector,
    periodMs,
    predicate:
      predicate === undefined || predicate === null ? undefined : parsePredicate(predicate, `${field}.predicate`),
  };
}

function parseTarget(kindRef: KindRef, spec: TargetSpec): TargetConfig {
  const { type: written, retractDelay, takeOver, recreate, retain } = spec;
  const createWhen = spec.createWhen ?? undefined;
  checkKindRef(kindRef);
  const type = oneOf(`${kindRef.field}.type`, written, ["Updater", "Patcher"]);
  const [option] =
    Object.entries({ takeOver, recreate, retain, createWhen }).find(([, set]) => set !== undefined) ?? [];
  if (option !== undefined && (type === "Patcher" || kindRef.owner !== undefined))
    throw new Error(`${kindRef.field}.${option} is only for an Updater of a native kind`);
  const fallback = type === "Patcher" && kindRef.owner === undefined ? "2s" : "0";
  const retractDelayMs = durationAt(`${kindRef.field}.retractDelay`, retractDelay ?? fallback);
  return { ...kindRef, type, retractDelayMs, createWhen, takeOver, recreate, retain };
}

/** The first choice is the default. */
function oneOf<const T extends string>(field: string, written: string | undefined, choices: readonly [T, ...T[]]): T {
  const choice = written ? choices.find((one) => one === written) : choices[0];
  if (choice !== undefined) return choice;
  const meant = nearest(written ?? "", choices);
  throw new Error(`${field} must be one of ${choices.join(", ")}${meant ? `; did you mean ${meant}?` : ""}`);
}

function durationAt(field: string, written: Json): number {
  const durationMs = typeof written === "string" ? parseDurationMs(written) : undefined;
  if (durationMs === undefined) throw new Error(`${field} must be a duration, such as 30s or 1h30m`);
  return durationMs;
}
