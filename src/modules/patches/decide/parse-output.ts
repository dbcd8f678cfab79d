/** Parses a template's output as a patch, and refuses output that would delete something by accident. */
import type { Rendered } from "../../../formats/go-template/template.ts";
import { isJsonObject, isList, type Json, stringifyJson } from "../../../formats/json.ts";
import { PatchError } from "../../../formats/patch/errors.ts";
import { applyJsonPatch } from "../../../formats/patch/json-patch.ts";
import { parseGoYamlMetered, YamlError } from "../../../formats/yaml/read.ts";
import { isSecret, withStringDataEncoded } from "../../../kube/objects/secrets.ts";
import type { TemplateField } from "../api/entry.ts";
import { Failure } from "../api/failure.ts";
import type { Unstructured } from "../api/object.ts";
import type { PatchType, RenderedPatch } from "../api/patch-types.ts";

export interface PatchTemplate {
  readonly text: TemplateField;
  readonly type: PatchType;
  readonly target: Unstructured;
}

/** Called as the parsed output grows. It throws to stop the parsing. */
export type Charge = (values: number, bytes?: number) => void;

export function parseOutput({ text, type, target }: PatchTemplate, output: Rendered, charge: Charge): RenderedPatch {
  const { value, hasBlanks } = parseYaml(text, output.text, charge);
  if (output.printedNullWord && !/\bnull\b|\bnil\b|~(?![01])/i.test(text.source) && holdsNull(value))
    throw new Failure("RenderFailed", `${text.field} prints a text that YAML reads as null, which deletes; quote it`);
  if (type === "json" && isList(value)) checkOperations(text, value, target, charge);
  // An apply whose keys are all blank must still be sent, so that it removes what it wrote before.
  const body = value === null && hasBlanks && type === "apply" ? { metadata: {} } : value;
  return { type, body: isSecret(target) ? withStringDataAsData(body) : body, template: text.source };
}

function parseYaml({ field }: TemplateField, output: string, charge: Charge): { value: Json; hasBlanks: boolean } {
  let hasBlanks = false;
  charge(0, output.length);
  try {
    const value = parseGoYamlMetered(output, {
      onValue: () => charge(1),
      onAlias: (_, copy) => charge(copy.values, copy.length),
      onBlank: () => {
        hasBlanks = true;
        charge(1);
      },
    });
    return { value, hasBlanks };
  } catch (error) {
    if (!(error instanceof YamlError)) throw error;
    throw new Failure("RenderFailed", `the output of ${field} is not valid YAML: ${error.message}`);
  }
}

/** The server would write null for a missing value. Skipping the operation instead could leave a `remove` on its own. */
function checkOperations(
  { field }: TemplateField,
  operations: readonly Json[],
  target: Unstructured,
  charge: Charge,
): void {
  const lacking = operations.findIndex(
    (one) => isJsonObject(one) && (one.op === "add" || one.op === "replace") && one.value === undefined,
  );
  if (lacking >= 0)
    throw new Failure("RenderFailed", `${field}: operation ${lacking} has no value; put the if around the operation`);
  if (!operations.some((one) => isJsonObject(one) && one.op === "copy")) return;
  try {
    // A few copies can make a large object, so they count as output.
    applyJsonPatch(target, operations, (copied) => charge(countValues(copied), stringifyJson(copied).length));
  } catch (error) {
    // `applyInMemory` reports it later.
    if (!(error instanceof PatchError)) throw error;
  }
}

function holdsNull(value: Json | undefined): boolean {
  return typeof value === "object" && (value === null || Object.values(value).some(holdsNull));
}

/** The server neither removes a key of `stringData` nor knows who wrote it, so those keys are sent as `data`. */
function withStringDataAsData(body: Json): Json {
  if (!isJsonObject(body) || !isJsonObject(body.stringData) || "$patch" in body.stringData) return body;
  return body.data === undefined || isJsonObject(body.data) ? withStringDataEncoded(body) : body;
}

export function countValues(value: Json | undefined): number {
  if (typeof value !== "object" || value === null) return 1;
  return Object.values(value).reduce((sum: number, child) => sum + countValues(child), 1);
}
