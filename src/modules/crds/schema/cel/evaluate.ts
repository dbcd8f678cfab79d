/** Evaluates CEL validation rules. A rule that needs Kubernetes' own CEL functions stays undecided. */
import {
  type CelInput,
  type CelList,
  CelScalar,
  celEnv,
  celList,
  celMap,
  celMethod,
  listType,
  parse,
  plan,
} from "@bufbuild/cel";
import { strings } from "@bufbuild/cel/ext";
import { isJsonObject, type Json } from "../../../../formats/json.ts";
import { ownField } from "../../api/path.ts";
import { type CelRule, childOf, empty, type Schema } from "../../api/schema.ts";
import { hasType, type Verdict } from "../validate.ts";
import { withStrictConversions } from "./conversions.ts";
import { listOf, listOperators } from "./lists.ts";
import { stringFunctions } from "./strings.ts";

type Program = (bindings: Record<string, CelInput>) => unknown;

const { BOOL, DYN } = CelScalar;
/** The library has no optionals, so an optional `oldSelf` is a list of at most one value. */
const optionalMethods = [
  celMethod("hasValue", listType(DYN), [], BOOL, function (this: CelList) {
    return this.size > 0;
  }),
  celMethod("value", listType(DYN), [], DYN, function (this: CelList) {
    return this.get(0) ?? refuse("there is no old value");
  }),
  celMethod("orValue", listType(DYN), [DYN], DYN, function (this: CelList, other) {
    return this.get(0) ?? other;
  }),
];
const environment = celEnv({ funcs: [...strings, ...stringFunctions, ...listOperators, ...optionalMethods] });
const programs = new Map<string, Program | undefined>();
const reserved =
  /^(true|false|null|in|as|break|const|continue|else|for|function|if|import|let|loop|package|namespace|return|var|void|while)$/;
const conversions: Readonly<Record<string, string>> = {
  "date-time": "timestamp(text)",
  date: "timestamp(text + 'T00:00:00Z')",
  duration: "duration(text)",
};

/**
 * As for a write that leaves the value as it is, or with `isCreate` as for the object's creation. Any error counts as
 * undecided, as it may be the library's.
 */
export function evaluateRule(
  { rule, optionalOldSelf }: CelRule,
  value: Json,
  schema: Schema,
  isCreate = false,
): Verdict {
  try {
    const self = asCelValue(value, schema);
    const result = programFor(
      rule,
      withStrictConversions,
    )?.({ self, oldSelf: optionalOldSelf ? celList(isCreate ? [] : [self]) : self });
    return typeof result === "boolean" ? result : undefined;
  } catch {
    return undefined;
  }
}

function refuse(why: string): never {
  throw new Error(why);
}

function programFor(text: string, rewrite = (same: string): string => same): Program | undefined {
  if (!programs.has(text)) {
    programs.set(text, undefined);
    programs.set(text, plan(environment, parse(rewrite(text))));
  }
  return programs.get(text);
}

/** CEL tells an int from a double and a timestamp from text, and only the schema knows which is meant. */
function asCelValue(value: Json, schema: Schema): CelInput {
  // The server fails a rule that reads such a value. So does the library, which knows no symbols.
  if (!hasType(value, schema)) return Symbol("of the wrong type") as unknown as CelInput;
  if (typeof value === "number") return schema.type !== "number" && Number.isInteger(value) ? BigInt(value) : value;
  if (typeof value === "bigint") return schema.type === "number" ? Number(value) : value;
  if (typeof value === "string") {
    if (schema.format === "byte") return new Uint8Array(Buffer.from(value, "base64"));
    const conversion = ownField(conversions, schema.format ?? "");
    return conversion === undefined ? value : (programFor(conversion)?.({ text: value }) as CelInput);
  }
  if (value === null || typeof value === "boolean") return value;
  if (!isJsonObject(value))
    return listOf(
      value.map((item) => asCelValue(item, schema.items ?? empty)),
      schema,
    );
  const entries = Object.entries(value).flatMap(([key, child = null]) => {
    const field = asCelValue(child, childOf(schema, key) ?? empty);
    if (ownField(schema.properties, key) === undefined) return [[key, field] as const];
    return child === null ? [] : [[key, field] as const, [escaped(key), field] as const];
  });
  return celMap(new Map(entries));
}

function escaped(key: string): string {
  if (reserved.test(key)) return `__${key}__`;
  const names: Readonly<Record<string, string>> = { __: "underscores", ".": "dot", "-": "dash", "/": "slash" };
  return key.replace(/__|[./-]/g, (found) => `__${names[found]}__`);
}
