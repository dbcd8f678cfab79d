/** Does to an object what an API server would under a CRD that it does not have yet. */
import { valueAt } from "../../../formats/field-path.ts";
import { type Json, sameJson } from "../../../formats/json.ts";
import { ApiError } from "../../../kube/errors.ts";
import type { Admit } from "../../../runtime/overlay/view.ts";
import { type Crd, schemaOf, versionOf } from "../api/crd.ts";
import { childValuesOf, pathText, type ValuePath } from "../api/path.ts";
import { childOf, empty, rulesOf, type Schema } from "../api/schema.ts";
import { counterpart, verdictOfRule } from "../proof/accepts.ts";
import { pruneAndDefault } from "../schema/prune.ts";
import { violationsAt } from "../schema/validate.ts";

interface Problem {
  readonly field: string;
  readonly message: string;
  /** Absent if only a server can tell. */
  readonly verdict: false | undefined;
}

export const admit: Admit = async (crd, sent, { previous, isStrict }) => {
  const version = versionOf(crd as unknown as Crd, sent.apiVersion.replace(/.*\//, ""));
  const schema = version ? schemaOf(version) : empty;
  const action = `write ${sent.kind} ${sent.metadata.name}`;
  const { value: object, pruned } = pruneAndDefault(sent, schema);
  // What is stored already is pruned as it is read, and so is no fault of this write.
  const unknown = isStrict ? pruned.filter((path) => valueAt(previous, path) === undefined) : [];
  if (unknown.length > 0) {
    const fields = unknown.map((path) => `unknown field ${JSON.stringify(fieldOf(path))}`);
    throw new ApiError(action, 400, { reason: "BadRequest", message: `strict decoding error: ${fields.join(", ")}` });
  }
  const problems = problemsIn(object, schema, [], previous && pruneAndDefault(previous, schema).value);
  const causes = problems.flatMap(({ field, message, verdict }) =>
    verdict === false ? { reason: "FieldValueInvalid", field, message } : [],
  );
  if (causes.length > 0)
    throw new ApiError(action, 422, { reason: "Invalid", message: "it is invalid", details: { causes } });
  return { object, undecided: problems.map(({ field }) => field || "the object") };
};

/** As the server does, it lets a value pass that has not changed. */
function problemsIn(value: Json, schema: Schema, path: ValuePath, stored: Json | undefined): Problem[] {
  if (sameJson(value, stored)) return [];
  const field = fieldOf(path);
  const ofKeywords = violationsAt(value, schema, path).flatMap(({ keyword, field: missing, verdict }) => {
    if (keyword === "mergeable") return [];
    if (missing !== undefined) return { field: fieldOf([...path, missing]), message: "Required value", verdict };
    return { field, message: `it breaks the ${keyword.replace(/[A-Z]/g, " $&").toLowerCase()} of its schema`, verdict };
  });
  const ofRules = rulesOf(schema).flatMap((rule) => {
    const verdict = verdictOfRule(rule, value, schema, stored);
    return verdict ? [] : { field, message: "it breaks a validation rule of its schema", verdict };
  });
  const beneath = childValuesOf(value).flatMap(([step, child = null]) => {
    const of = childOf(schema, step);
    return of ? problemsIn(child, of, [...path, step], counterpart(child, step, schema, stored)) : [];
  });
  return [...ofKeywords, ...ofRules, ...beneath];
}

function fieldOf(path: ValuePath): string {
  return pathText(path).replace(/^\./, "");
}
