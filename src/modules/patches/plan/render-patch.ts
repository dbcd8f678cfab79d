/** Renders a template, and reads its output as a patch. */

import { isJsonObject, isList, type Json, type JsonObject, stringifyJson } from "../../../formats/json.ts";
import { PatchError } from "../../../formats/patch/errors.ts";
import { applyJsonPatch } from "../../../formats/patch/json-patch.ts";
import { parseGoYamlMetered, YamlError } from "../../../formats/yaml/read.ts";
import { isSecret, withStringDataEncoded } from "../../../kube/objects/secrets.ts";
import type { Text } from "../api/entry.ts";
import { Failure } from "../api/failure.ts";
import type { PatchType } from "../api/kind.ts";
import type { Draft } from "../decide/apply-in-memory.ts";
import type { Subject, World } from "../observe/object-reader.ts";
import { countValues, maxOutputValues, type OutputShare, smallOutput } from "./output-budget.ts";
import { evaluate } from "./run-template.ts";

export interface Drafting {
  readonly text: Text;
  readonly type: PatchType;
  readonly target: Subject;
  readonly dot: Json;
  readonly rootFields?: JsonObject;
}

/** The output needs a large share. */
class Outgrown extends Error {}

type Charge = (values: number, bytes?: number) => void;

/** Throws `Failure`. */
export async function renderDraft(drafting: Drafting, world: World, share: OutputShare): Promise<Draft> {
  const wasLarge = share.isLarge;
  const attempt = async (): Promise<Draft> => {
    let [values, bytes] = [0, 0];
    const isSmall = (): boolean => values <= smallOutput.values && bytes <= smallOutput.bytes;
    const draft = await draftWithin(drafting, world, share, (moreValues, moreBytes = 0) => {
      values += moreValues;
      bytes += moreBytes;
      if (!share.isLarge && !isSmall()) throw new Outgrown();
      if (values > maxOutputValues) throw tooManyValues(drafting.text);
    });
    // A template may compute much and print little.
    if (!wasLarge && isSmall()) share.shrink();
    return draft;
  };
  const draft = await attempt().catch((error: unknown) => {
    if (!(error instanceof Outgrown)) throw error;
  });
  if (draft !== undefined) return draft;
  await share.enlarge();
  return attempt();
}

async function draftWithin(drafting: Drafting, world: World, share: OutputShare, charge: Charge): Promise<Draft> {
  const { text, type, target, dot, rootFields } = drafting;
  const rendered = await evaluate(text, dot, world, { share, rootFields, refusesMissing: true });
  const { value, hasBlanks } = parseOutput(text, rendered.text, charge);
  if (rendered.printedNullWord && !/\bnull\b|\bnil\b|~(?![01])/i.test(text.source) && holdsNull(value))
    throw new Failure("RenderFailed", `${text.field} prints a text that YAML reads as null, which deletes; quote it`);
  if (type === "json" && isList(value)) checkOperations(text, value, target, charge);
  // An apply that has keys with nothing under them still withdraws what it wrote before.
  const body = value === null && hasBlanks && type === "apply" ? { metadata: {} } : value;
  return { type, body: isSecret(target) ? throughData(body) : body, template: text.source };
}

function tooManyValues({ field }: Text): Failure {
  const limit = maxOutputValues.toLocaleString("en-US");
  return new Failure(
    "RenderFailed",
    `the output of ${field} has more than ${limit} values, which is the limit; make the patch smaller`,
  );
}

function parseOutput({ field }: Text, output: string, charge: Charge): { value: Json; hasBlanks: boolean } {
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
function checkOperations({ field }: Text, operations: readonly Json[], target: Subject, charge: Charge): void {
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
    // Predicting the patch reports it.
    if (!(error instanceof PatchError)) throw error;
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
