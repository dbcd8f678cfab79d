/** The entry point of `keelson/pipelines`. */
import { createReadStream } from "node:fs";
import { isJsonObject, type Json } from "../formats/json.ts";
import { readLimitedText } from "../formats/text.ts";
import { objectsIn, parseDocuments } from "../formats/yaml/manifests.ts";
import { isOperatorDocument, nameAfter, operatorFrom } from "../modules/pipelines/library.ts";
import { LibraryOperator } from "./operator.ts";
import type { CreateOperator, LoadOperator } from "./types.ts";

export const loadOperator: LoadOperator = async (path, options = {}) => {
  const documents = parseDocuments(await readLimitedText(createReadStream(path), path), path)
    .flatMap(({ value, line }) =>
      isJsonObject(value) && typeof value.kind === "string" && value.kind.endsWith("List")
        ? objectsIn(value, `${path}:${line}`).map((item): { value: Json; line: number } => ({ value: item, line }))
        : [{ value, line }],
    )
    .filter(({ value }) => isOperatorDocument(value));
  const [first] = documents;
  if (first === undefined || !isJsonObject(first.value) || documents.length > 1)
    throw new Error(`${path} must hold one Operator or one bare spec, and holds ${documents.length}`);
  return new LibraryOperator(operatorFrom(first.value, `${path}:${first.line}`, nameAfter(path)), options);
};

export const createOperator: CreateOperator = (document, options = {}) => {
  if (!isOperatorDocument(document)) throw new Error("give an Operator, or a bare spec with controllers");
  return new LibraryOperator(operatorFrom(structuredClone(document), "createOperator", "operator"), options);
};
