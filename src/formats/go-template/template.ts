/**
 * Go's `text/template` with Sprig's and Helm's functions, within fixed limits.
 *
 * ```ts
 * const template = parseTemplate("replicas: {{ add1 .spec.replicas }}");
 * const { text } = await template.render({ spec: { replicas: 2 } });
 * ```
 */
import { randomBytes } from "node:crypto";
import type { Json, JsonObject } from "../json.ts";
import { Budget, defaultLimits, type Limits, Writer } from "./core/budget.ts";
import { type Bytes, decodeUtf8, encodeUtf8, toBuffer } from "./core/bytes.ts";
import { TemplateData } from "./core/data.ts";
import { Failure, TemplateError } from "./core/errors.ts";
import { fromJson, fromJsonObject } from "./core/values.ts";
import { runTemplate } from "./execution/execute.ts";
import type { Lookup, Render } from "./execution/frame.ts";
import { MissingValues } from "./execution/missing-values.ts";
import { runTask } from "./execution/tasks.ts";
import { functions, refuseFunction } from "./functions/registry.ts";
import { parse } from "./syntax/parser.ts";
import type { Command, Tree } from "./syntax/tree.ts";

export { defaultLimits, type Limits } from "./core/budget.ts";
export { parseData, type TemplateData } from "./core/data.ts";
export { TemplateError } from "./core/errors.ts";

export interface Template {
  /** Never changes `dot`. Rejects with a `TemplateError`, or with the reason of an aborted signal. */
  render(dot: Json | TemplateData, options?: RenderOptions): Promise<Rendered>;
  /** Every `lookup` call in the text. Those in the text given to `tpl` are not known before a render. */
  readonly lookups: readonly LookupCall[];
}

/** An argument that is not a string literal is absent. */
export interface LookupCall {
  apiVersion?: string;
  kind?: string;
  namespace?: string;
  name?: string;
}

export interface RenderOptions {
  /** Without it, `lookup` gives an empty map. What it rejects with becomes the `cause` of the `TemplateError`. */
  readonly lookup?: Lookup;
  /** Fields that the root dot has wherever it lacks the key. Only `.Name` finds them: `range` and functions do not. */
  readonly rootFields?: JsonObject;
  /** Fail where Go would print a missing value, as `<no value>`, `<nil>`, `null` or nothing, or text made from that. */
  readonly refusesMissing?: boolean;
  readonly signal?: AbortSignal;
  readonly limits?: Partial<Limits>;
  /** Milliseconds since 1970. */
  readonly nowMs?: () => number;
  /** The monotonic clock that times computing. */
  readonly elapsedMs?: () => number;
  readonly randomBytes?: (count: number) => Uint8Array;
}

export interface Rendered {
  /** `bytes` read as UTF-8. */
  readonly text: string;
  readonly bytes: Uint8Array;
  /** An action printed a string that YAML reads as null unless it is quoted. */
  readonly printedNullWord: boolean;
}

// Whether a text parses must not depend on how busy the machine is.
const parsingLimits: Limits = { ...defaultLimits, computeMs: Number.POSITIVE_INFINITY };

/** Throws `TemplateError`. `volatile` allows the functions that read the clock or are random, such as `now` and `uuidv4`. */
export function parseTemplate(text: string, options: { readonly volatile?: boolean } = {}): Template {
  const parseText = (source: Bytes, budget: Budget): Tree =>
    parse(source, (name) => refuseFunction(name, options.volatile ?? false), budget);
  try {
    const tree = parseText(encodeUtf8(text), new Budget(parsingLimits));
    return {
      lookups: tree.lookups.map(lookupCall),
      render: (dot, renderOptions = {}) => renderTree(tree, parseText, dot, renderOptions),
    };
  } catch (error) {
    throw toPublicError(error);
  }
}

async function renderTree(
  tree: Tree,
  parseText: (source: Bytes, budget: Budget) => Tree,
  dot: Json | TemplateData,
  options: RenderOptions,
): Promise<Rendered> {
  const limits = options.limits === undefined ? defaultLimits : { ...defaultLimits, ...options.limits };
  const budget = new Budget(limits, options.elapsedMs);
  const render: Render = {
    budget,
    nowMs: options.nowMs ?? Date.now,
    randomBytes: options.randomBytes ?? randomBytes,
    signal: options.signal,
    functions,
    parse: (source) => parseText(source, budget),
    lookup: options.lookup,
    root: dot instanceof TemplateData ? dot.copy() : fromJson(dot),
    rootFields: options.rootFields && fromJsonObject(options.rootFields),
    output: new Writer(budget),
    missing: options.refusesMissing ? new MissingValues(budget) : undefined,
    missingMarks: new Map(),
    printedNullWord: false,
  };
  const frame = { render, definitions: [tree.definitions], depth: 0, writer: render.output };
  try {
    await runTask(runTemplate(frame, tree.body, render.root ?? undefined), budget, options.signal);
  } catch (error) {
    throw toPublicError(error);
  }
  const output = render.output.finish();
  return { text: decodeUtf8(output), bytes: toBuffer(output), printedNullWord: render.printedNullWord };
}

function toPublicError(error: unknown): unknown {
  return error instanceof Failure ? new TemplateError(error) : error;
}

function lookupCall(literals: Command["literals"]): LookupCall {
  const call: LookupCall = {};
  (["apiVersion", "kind", "namespace", "name"] as const).forEach((key, index) => {
    const literal = literals[index];
    if (literal !== undefined) call[key] = decodeUtf8(literal);
  });
  return call;
}
