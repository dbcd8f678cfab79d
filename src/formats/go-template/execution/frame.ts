/** The state of a render while it runs. */
import type { JsonObject } from "../../json.ts";
import type { Writer } from "../core/budget.ts";
import type { Bytes } from "../core/bytes.ts";
import { excerpt } from "../core/errors.ts";
import { fault } from "../core/fault.ts";
import type { CallContext, GoMap, TemplateFunction, Value } from "../core/values.ts";
import type { Body, Command, Tree } from "../syntax/tree.ts";
import type { MissingMark, MissingValues } from "./missing-values.ts";
import type { Task } from "./tasks.ts";

/**
 * A value, or `undefined` for none. Go tells the two apart: a field of an absent key is absent too, while a field of
 * an explicit null is an error. A null becomes absent at the end of every command.
 */
export type MaybeValue = Value | undefined;

export type Lookup = (apiVersion: string, kind: string, namespace: string, name: string) => Promise<JsonObject>;

/** A function that needs more of the render than a `CallContext`. */
export interface EngineFunction extends Omit<TemplateFunction, "run"> {
  readonly start: (args: readonly unknown[], frame: Frame, literals: Command["literals"]) => Task<Value>;
}

export type Callable = TemplateFunction | EngineFunction;

/** What all the templates of one render share. */
export interface Render extends CallContext {
  readonly functions: ReadonlyMap<Bytes, Callable>;
  readonly parse: (source: Bytes) => Tree;
  readonly lookup: Lookup | undefined;
  readonly root: Value;
  readonly rootFields: GoMap | undefined;
  /** The final text, as opposed to what `include` and `tpl` capture. */
  readonly output: Writer;
  /** Present if a missing value may not be printed. */
  readonly missing: MissingValues | undefined;
  /** For each text being captured, what has been printed into it of a missing value. */
  readonly missingMarks: Map<Writer, MissingMark>;
  printedNullWord: boolean;
}

/** One call of one template. */
export interface Frame {
  readonly render: Render;
  /** Innermost first: each `tpl` adds the definitions of its own text. */
  readonly definitions: readonly ReadonlyMap<Bytes, Body>[];
  readonly depth: number;
  readonly writer: Writer;
  /** A stack, so that an inner variable hides an outer one of the same name. */
  readonly variables: Variable[];
}

export interface Variable {
  readonly name: Bytes;
  value: MaybeValue;
}

export function variableNamed({ variables }: Frame, name: Bytes): Variable {
  const variable = variables.findLast((candidate) => candidate.name === name);
  if (variable === undefined) throw fault`${excerpt(name)} has not been declared with :=`;
  return variable;
}

export function definitionNamed({ definitions }: Frame, name: Bytes): Body | undefined {
  return definitions.find((layer) => layer.has(name))?.get(name);
}
