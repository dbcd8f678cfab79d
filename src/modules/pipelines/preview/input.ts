/** Sorts the documents of the user's files into Operators, CRDs, objects and tests. */

import { dirname, resolve } from "node:path";
import { isJsonObject, type Json, type JsonObject } from "../../../formats/json.ts";
import { objectsIn } from "../../../formats/yaml/manifests.ts";
import { isOperatorDocument, type NamedSpec, nameAfter, operatorFrom } from "../spec/documents.ts";
import { parseSteps, type Step } from "./test-steps.ts";

export interface ManifestFile {
  readonly name: string;
  readonly documents: readonly { readonly value: Json; readonly line: number }[];
}

/** A document with `steps`. */
export interface PipelineTest {
  readonly origin: string;
  readonly name: string;
  readonly steps: readonly Step[];
  /** Files of its own, in place of those on the command line. */
  readonly files?: readonly string[];
}

export interface PipelineInput {
  readonly operators: NamedSpec[];
  readonly crds: JsonObject[];
  readonly objects: JsonObject[];
  readonly tests: PipelineTest[];
}

export function parseInput(files: readonly ManifestFile[]): PipelineInput {
  const input: PipelineInput = { operators: [], crds: [], objects: [], tests: [] };
  for (const { name, documents } of files) {
    for (const { value, line } of documents) {
      const origin = `${name}:${line}`;
      if (isJsonObject(value) && value.kind === undefined && "steps" in value) {
        input.tests.push(testFrom(value, name, origin));
        continue;
      }
      for (const object of isJsonObject(value) && isOperatorDocument(value) ? [value] : objectsIn(value, origin)) {
        if (isOperatorDocument(object)) input.operators.push(operatorFrom(object, origin, nameAfter(name)));
        else (object.kind === "CustomResourceDefinition" ? input.crds : input.objects).push(object);
      }
    }
  }
  return input;
}

function testFrom({ name, files, steps, ...others }: JsonObject, path: string, origin: string): PipelineTest {
  const [unknown] = Object.keys(others);
  if (unknown !== undefined) throw new Error(`${origin}: a test has name, files and steps, but not ${unknown}`);
  const listed = typeof files === "string" ? [files] : files;
  if (listed !== undefined && !(Array.isArray(listed) && listed.every((one) => typeof one === "string")))
    throw new Error(`${origin}: files must be a list of paths`);
  return {
    origin,
    name: String(name ?? origin),
    steps: parseSteps(steps, origin),
    files: listed?.map((one) => resolve(dirname(path), one)),
  };
}

/** Throws unless there is at least one, and all names differ. */
export function operatorsIn({ operators }: PipelineInput): NamedSpec[] {
  if (operators.length === 0) throw new Error("the files hold no Operator");
  const twice = operators.find(({ name }, index) => operators.findIndex((other) => other.name === name) !== index);
  if (twice !== undefined) throw new Error(`the files hold two Operators named ${twice.name}`);
  return operators;
}
