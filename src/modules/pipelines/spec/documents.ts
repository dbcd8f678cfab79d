/** Operators as files hold them: whole objects, or bare specs. */
import { isJsonObject, type Json, type JsonObject } from "../../../formats/json.ts";
import { specProblem } from "../../../kube/objects/custom-kind.ts";
import { groupOf } from "../../../kube/objects/object.ts";
import { operatorKind } from "../api/crd.ts";
import { Operator } from "../api/kind.ts";
import type { OperatorSpec } from "../api/schema.ts";

export interface NamedSpec {
  readonly name: string;
  readonly spec: OperatorSpec;
}

export function isOperatorDocument(value: Json): boolean {
  if (!isJsonObject(value)) return false;
  if (value.kind === undefined) return value.controllers !== undefined;
  return value.kind === Operator.kind && groupOf({ apiVersion: String(value.apiVersion) }) === groupOf(Operator);
}

/** A bare spec gets `fallbackName`. */
export function operatorFrom(document: JsonObject, origin: string, fallbackName: string): NamedSpec {
  const { kind, metadata, spec } = document;
  const name = kind === undefined ? fallbackName : isJsonObject(metadata) ? metadata.name : undefined;
  if (typeof name !== "string" || name === "") throw new Error(`${origin}: the Operator has no name`);
  const whole = kind === undefined ? { spec: document } : { spec };
  const problem = specProblem(operatorKind, whole);
  if (problem !== undefined) throw new Error(`${origin}: Operator ${name}: ${problem}`);
  return { name, spec: whole.spec as unknown as OperatorSpec };
}

/** Derives a valid Operator name from a file name. */
export function nameAfter(path: string): string {
  const stem = path.replace(/^.*[/\\]|\.[^.]*$/g, "").toLowerCase();
  return stem.replace(/[^a-z0-9]+/g, "-").replace(/^-|-$/g, "") || "operator";
}
