/** Renders a template, and reads its output as a patch. */
import { parseGoYamlMetered, YamlError } from "../../../formats/go-yaml/read.ts";
import { isJsonObject, isList, type Json, type JsonObject } from "../../../formats/json.ts";
import { isSecret, withStringDataEncoded } from "../../../kube/secrets.ts";
import type { Text } from "../api/entry.ts";
import type { PatchType } from "../api/kind.ts";
import { Failure } from "../failure.ts";
import type { Subject, World } from "../observe/object-reader.ts";
import { evaluate } from "./evaluate.ts";
import { maxOutputValues, type OutputShare, smallOutput } from "./output-budget.ts";
import { type Draft, tooManyValues } from "./predict.ts";

export interface Drafting {
  readonly text: Text;
  readonly type: PatchType;
  readonly target: Subject;
  readonly dot: Json;
  readonly rootFields?: JsonObject;
}

/** The output needs a large share. */
class Outgrown extends Error {}

/** Throws `Failure`. */
export async function renderDraft(drafting: Drafting, world: World, share: OutputShare): Promise<Draft> {
  const attempt = async (): Promise<Draft> => {
    const { text, type, target, dot, rootFields } = drafting;
    const rendered = await evaluate(text, dot, world, { share, rootFields, refusesMissing: true });
    const { value, hasBlanks } = parseOutput(text, rendered.text, share);
    if (rendered.printedNullWord && !/\bnull\b|\bnil\b|~(?![01])/i.test(text.source) && holdsNull(value))
      throw new Failure("RenderFailed", `${text.field} prints a text that YAML reads as null, which deletes; quote it`);
    if (type === "json" && isList(value)) checkOperations(text, value, share);
    // An apply that has keys with nothing under them still withdraws what it wrote before.
    const body = value === null && hasBlanks && type === "apply" ? { metadata: {} } : value;
    return { type, body: isSecret(target) ? throughData(body) : body, template: text.source };
  };
  const draft = await attempt().catch((error: unknown) => {
    if (!(error instanceof Outgrown)) throw error;
  });
  if (draft !== undefined) return draft;
  await share.enlarge();
  return attempt();
}

function parseOutput({ field }: Text, output: string, share: OutputShare): { value: Json; hasBlanks: boolean } {
  let [values, bytes, hasBlanks] = [0, output.length, false];
  const count = (moreValues: number, moreBytes = 0): void => {
    values += moreValues;
    bytes += moreBytes;
    if (!share.isLarge && (values > smallOutput.values || bytes > smallOutput.bytes)) throw new Outgrown();
    if (values > maxOutputValues) throw tooManyValues(`the output of ${field} has`);
  };
  try {
    const value = parseGoYamlMetered(output, {
      onValue: () => count(1),
      onAlias: (_, copy) => count(copy.values, copy.length),
      onBlank: () => {
        hasBlanks = true;
        count(1);
      },
    });
    return { value, hasBlanks };
  } catch (error) {
    if (!(error instanceof YamlError)) throw error;
    throw new Failure("RenderFailed", `the output of ${field} is not valid YAML: ${error.message}`);
  }
}

/** The server would write null for a missing value. Skipping the operation instead could leave a `remove` on its own. */
function checkOperations({ field }: Text, operations: readonly Json[], share: OutputShare): void {
  for (const [index, operation] of operations.entries()) {
    if (!isJsonObject(operation)) continue;
    const { op, value } = operation;
    if ((op === "add" || op === "replace") && value === undefined)
      throw new Failure("RenderFailed", `${field}: operation ${index} has no value; put the if around the operation`);
    // A few copies can make a large object.
    if (op === "copy" && !share.isLarge) throw new Outgrown();
  }
}

function holdsNull(value: Json | undefined): boolean {
  return typeof value === "object" && (value === null || Object.values(value).some(holdsNull));
}

/** The server neither removes a key of `stringData` nor knows who wrote it, so those keys are sent as `data`. */
function throughData(body: Json): Json {
  if (!isJsonObject(body) || !isJsonObject(body.stringData) || "$patch" in body.stringData) return body;
  return body.data === undefined || isJsonObject(body.data) ? withStringDataEncoded(body) : body;
}
