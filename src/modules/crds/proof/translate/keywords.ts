/** Translates OpenAPI keywords into formulas. */
import { canonicalJson, type Json } from "../../../../formats/json.ts";
import { each } from "../../api/path.ts";
import { type Schema, typeOf } from "../../api/schema.ts";
import type { Test } from "../logic/fits.ts";
import { formatName, formatOf, rangeOf } from "../logic/formats.ts";
import { and, atomic, type Formula, not, or } from "../logic/formula.ts";
import { identityOf, isA, isNull, passes, schemaUnder, typeIn, type View, viewUnder } from "../logic/locations.ts";

const plain = ["multipleOf", "minLength", "maxLength", "pattern", "minItems", "maxItems"] as const;

/** That the value fits the keywords of the node itself, and those of the children that `schema` names. */
export function fitting(view: View, schema: Schema): Formula {
  const { location } = view;
  const { allOf, anyOf, oneOf, not: negated } = schema;
  const branches = (all: readonly Schema[] | undefined): Formula[] =>
    (all ?? []).map((one) => fittingBranch(view, one));
  const [some, one] = [branches(anyOf), branches(oneOf)];
  const whenSet = and(
    fittingType(view, schema),
    ...testsOf(schema).map((test) => passes(location, test)),
    fittingEnum(view, schema),
    fittingFormat(view, schema),
    fittingFields(view, schema),
    ...branches(allOf),
    some.length === 0 || or(...some),
    one.length === 0 ||
      or(...one.map((_, chosen) => and(...one.map((part, at) => (at === chosen ? part : not(part)))))),
    !negated || not(fittingBranch(view, negated)),
  );
  // An enum is all that a null is checked against, and none admits it.
  return or(and(not(isNull(location)), whenSet), and(isNull(location), !schema.enum?.length));
}

/** An atom for keywords that are not translated. The same keywords on the same value give the same atom. */
function opaque(view: View, schema: Schema): Formula {
  return atomic({ key: `${identityOf(view)} fits ${canonicalJson(schema)}` });
}

function fittingBranch(view: View, schema: Schema): Formula {
  // In a junctor, a format also refuses some values that are no strings.
  if (schema.format && typeOf(view.location.schema) !== "string") return opaque(view, schema);
  const { items, properties } = schema;
  const fields = Object.entries(properties ?? {}).map(([name, field]) => {
    const child = viewUnder(view, name);
    return or(not(child.location.exists), fittingBranch(child, field));
  });
  return and(fitting(view, schema), ...fields, !items || or(isNull(view.location), opaque(view, { items })));
}

function fittingType({ location }: View, schema: Schema): Formula {
  const type = typeOf(schema);
  if (type === "any" || type === typeOf(location.schema)) return true;
  return passes(location, typeIn(schema));
}

function testsOf(schema: Schema): Test[] {
  const { minimum, maximum, exclusiveMinimum, exclusiveMaximum } = schema;
  return [
    ...plain.flatMap((keyword) => ((schema[keyword] ?? "") === "" ? [] : [{ [keyword]: schema[keyword] }])),
    ...((minimum ?? undefined) === undefined ? [] : [{ minimum, exclusiveMinimum: exclusiveMinimum === true }]),
    ...((maximum ?? undefined) === undefined ? [] : [{ maximum, exclusiveMaximum: exclusiveMaximum === true }]),
  ];
}

function fittingEnum(view: View, { enum: choices }: Schema): Formula {
  if (!choices?.length) return true;
  const isComposite = (choice: Json): boolean => typeof choice === "object" && choice !== null;
  const scalars = choices.filter((choice) => !isComposite(choice));
  return or(
    scalars.length > 0 && passes(view.location, { enum: scalars }),
    ...choices.filter(isComposite).map((choice) => opaque(view, { enum: [choice] })),
  );
}

function fittingFormat(view: View, schema: Schema): Formula {
  const { location } = view;
  const [name, range, type] = [formatName(schema), rangeOf(schema), typeOf(location.schema)];
  if (range && type !== "string") {
    // Whether the server checks it is one more unknown.
    const isInRange = and(...testsOf(range).map((test) => passes(location, { ...test, isExact: true })));
    return or(isInRange, atomic({ key: `the server ignores ${name}` }));
  }
  if (!formatOf(schema)) return true;
  if (type === "any") return and(passes(location, { format: name }), opaque(view, { format: name }));
  return or(...[name, ...(name === "isbn" ? ["isbn10", "isbn13"] : [])].map((format) => passes(location, { format })));
}

function fittingFields(view: View, schema: Schema): Formula {
  const { required, additionalProperties, properties } = schema;
  const counts = (["minProperties", "maxProperties"] as const).flatMap((keyword) => {
    const test = { [keyword]: schema[keyword] };
    if (typeof test[keyword] !== "number") return [];
    return [identityOf(view) === view.location.key ? passes(view.location, test) : opaque(view, test)];
  });
  // A field that the location's own schema requires is already known to exist.
  const names = schema === view.location.schema ? [] : (required ?? []);
  return or(
    not(isA(view.location, "object")),
    and(
      ...counts,
      ...names.map((name) => viewUnder(view, name).location.exists),
      additionalProperties !== false || opaque(view, { additionalProperties, required: Object.keys(properties ?? {}) }),
    ),
  );
}

/** What follows from a node's shape: an object that prunes has no more keys than it declares. */
export function implied(view: View): Formula {
  const { schema } = view;
  const isClosed = schema.type === "object" && !schemaUnder(schema, each);
  return !isClosed || passes(view.location, { maxProperties: Object.keys(schema.properties ?? {}).length });
}
