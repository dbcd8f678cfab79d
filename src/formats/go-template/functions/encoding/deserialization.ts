/** Helm's and Sprig's functions that read JSON and YAML. Every number comes out as a float64. */

import { isJsonObject, type Json } from "../../../json.ts";
import { parseGoYamlMetered, YamlError } from "../../../yaml/read.ts";
import { type Budget, LimitFault } from "../../core/budget.ts";
import { type Bytes, decodeUtf8, encodeUtf8, isValidUtf8 } from "../../core/bytes.ts";
import { define, type FunctionTable, param } from "../../core/define-function.ts";
import { Fault } from "../../core/fault.ts";
import { decodeRunes } from "../../core/runes.ts";
import { GoMap, Slice, type TemplateFunction, type Value } from "../../core/values.ts";

/** Bad input. The reason holds none of it. */
class ParseFault extends Fault {
  constructor(reason: string) {
    super(reason, reason);
  }
}

type Reader = (text: Bytes, budget: Budget) => Value;

function readJson(text: Bytes, budget: Budget): Value {
  budget.step(countValues(text));
  const decoded = decodeRunes(text, budget);
  let json: Json;
  try {
    json = JSON.parse(decoded) as Json;
  } catch {
    throw new ParseFault("the text is not valid JSON");
  }
  return toValue(json, 0, budget);
}

/** Roughly how many values a JSON text holds, known before any is allocated. */
function countValues(text: Bytes): number {
  let count = 0;
  let quoted = false;
  for (let at = 0; at < text.length; at += 1) {
    const character = text[at];
    if (character === "\\") at += 1;
    else if (character === '"') quoted = !quoted;
    else if (!quoted && (character === "," || character === "[" || character === "{")) count += 1;
  }
  return count;
}

function readYaml(text: Bytes, budget: Budget): Value {
  if (!isValidUtf8(text)) throw new ParseFault("the text is not valid UTF-8");
  const { yamlAliases } = budget.limits;
  const onAlias = (count: number): void => {
    if (count > yamlAliases) throw new LimitFault(yamlAliases, "YAML aliases");
  };
  try {
    const json = parseGoYamlMetered(decodeUtf8(text), { onValue: (depth) => budget.visit(depth), onAlias });
    return json === null ? null : toValue(json, 0, budget);
  } catch (error) {
    throw error instanceof YamlError ? new ParseFault(`the text is not valid YAML: ${error.message}`) : error;
  }
}

function toValue(json: Json, depth: number, budget: Budget): Value {
  // The steps were counted while parsing, so only the depth is checked here.
  if (depth > budget.limits.depth) budget.visit(depth);
  if (json === null || typeof json === "boolean") return json;
  if (typeof json === "string") return toBytes(json, budget);
  if (typeof json !== "object") {
    if (!Number.isFinite(Number(json))) throw new ParseFault("a number is too large for a float64");
    return Number(json);
  }
  if (!isJsonObject(json)) {
    budget.reserveItems(json.length);
    return new Slice(json.map((item) => toValue(item, depth + 1, budget)));
  }
  const keys = Object.keys(json);
  budget.reserveEntries(keys.length);
  return new GoMap(new Map(keys.map((key) => [toBytes(key, budget), toValue(json[key] ?? null, depth + 1, budget)])));
}

function toBytes(text: string, budget: Budget): Bytes {
  const bytes = encodeUtf8(text);
  budget.reserveString(bytes.length);
  return bytes;
}

function attempt(read: Reader, text: Bytes, budget: Budget): Value | ParseFault {
  try {
    return read(text, budget);
  } catch (error) {
    if (error instanceof ParseFault) return error;
    throw error;
  }
}

function mapReader(read: Reader, forNull: "nil" | "empty"): TemplateFunction {
  return define([param.string], ([text], { budget }) => {
    const result = attempt(read, text, budget);
    if (result === null) return new GoMap(forNull === "nil" ? null : new Map());
    if (result instanceof GoMap) return result;
    return new GoMap(new Map([["Error", result instanceof ParseFault ? result.message : "the text is not a map"]]));
  });
}

function listReader(read: Reader, forNull: "nil" | "empty"): TemplateFunction {
  return define([param.string], ([text], { budget }) => {
    const result = attempt(read, text, budget);
    if (result === null) return new Slice(forNull === "nil" ? null : []);
    if (result instanceof Slice) return result;
    return new Slice([result instanceof ParseFault ? result.message : "the text is not a list"]);
  });
}

export const deserializationFunctions: FunctionTable = {
  fromJson: mapReader(readJson, "nil"),
  fromJsonArray: listReader(readJson, "nil"),
  mustFromJson: define([param.string], ([text], { budget }) => readJson(text, budget)),
  fromYaml: mapReader(readYaml, "empty"),
  fromYamlArray: listReader(readYaml, "empty"),
};
