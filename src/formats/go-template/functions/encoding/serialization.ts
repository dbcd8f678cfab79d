/** Helm's and Sprig's functions that write values as JSON, YAML and TOML. */

import type { Json } from "../../../json.ts";
import { writeGoYaml } from "../../../yaml/write.ts";
import { type Budget, Writer } from "../../core/budget.ts";
import { type Bytes, encodeUtf8 } from "../../core/bytes.ts";
import { define, type FunctionTable, param } from "../../core/define-function.ts";
import { decodeRunes } from "../../core/runes.ts";
import { GoMap, Integer, Opaque, Slice, type TemplateFunction, type Value } from "../../core/values.ts";
import { EncodeFault, finite, jsonText } from "./json-writer.ts";
import { tomlText } from "./toml-writer.ts";

type Format = (value: Value, budget: Budget) => Bytes;

function yamlText(value: Value, budget: Budget): Bytes {
  const out = new Writer(budget);
  writeGoYaml(toJsonTree(value, budget), (piece) => out.write(encodeUtf8(piece)));
  const text = out.finish();
  return text.endsWith("\n") ? text.slice(0, -1) : text;
}

function toJsonTree(root: Value, budget: Budget): Json {
  let length = 0;
  const decode = (bytes: Bytes): string => {
    // All of it will be in the one result, so a long string that is shared many times is refused early.
    length += bytes.length;
    budget.checkString(length);
    return decodeRunes(bytes, budget);
  };
  const convert = (value: Value, depth: number): Json => {
    budget.visit(depth);
    if (value instanceof Opaque) return convert(value.marshal(), depth);
    if (value instanceof Integer) return value.value;
    if (value instanceof Slice) return value.isNil ? null : value.items.map((item) => convert(item, depth + 1));
    if (typeof value === "string") return decode(value);
    if (!(value instanceof GoMap)) return typeof value === "number" ? finite(value) : value;
    if (value.isNil) return null;
    return Object.fromEntries(value.sorted().map(([key, item]) => [decode(key), convert(item, depth + 1)]));
  };
  return convert(root, 0);
}

function strict(format: Format): TemplateFunction {
  return define([param.any], ([value], { budget }) => format(value, budget));
}

function lenient(format: Format, instead: (reason: string) => Bytes = () => ""): TemplateFunction {
  return strict((value, budget) => {
    try {
      return format(value, budget);
    } catch (error) {
      if (error instanceof EncodeFault) return instead(error.message);
      throw error;
    }
  });
}

const compact: Format = (value, budget) => jsonText(value, { pretty: false, escapeHtml: true }, budget);
const pretty: Format = (value, budget) => jsonText(value, { pretty: true, escapeHtml: true }, budget);
const raw: Format = (value, budget) => jsonText(value, { pretty: false, escapeHtml: false }, budget);

export const serializationFunctions: FunctionTable = {
  toJson: lenient(compact),
  mustToJson: strict(compact),
  toPrettyJson: lenient(pretty),
  mustToPrettyJson: strict(pretty),
  toRawJson: strict(raw),
  mustToRawJson: strict(raw),
  toYaml: lenient(yamlText),
  toToml: lenient(tomlText, (reason) => reason),
};
