/** Reads a kustomization file, and builds it by running `kustomize` or `kubectl kustomize`. */
import { dirname, resolve } from "node:path";
import { isJsonObject, isList, type Json, type JsonObject } from "../../formats/json.ts";
import type { Source } from "../../formats/manifest-source.ts";
import { decodeText, messageOf } from "../../formats/text.ts";
import { parseConfigFile } from "../../formats/yaml/manifests.ts";
import { MissingProgramError, runProgram } from "./program.ts";
import { type InputPath, parseSource, readTextAt } from "./source.ts";

export const kustomizationNames = ["kustomization.yaml", "kustomization.yml", "Kustomization"];

export interface Kustomization {
  /** A component is only ever built as a part of another kustomization. */
  readonly isComponent: boolean;
  /** The absolute paths of the files and folders that it is built from. */
  readonly inputs: readonly string[];
  readonly fields: JsonObject;
}

const inputFields = [
  ...["resources", "bases", "components", "crds", "openapi", "configurations", "replacements"],
  ...["patches", "patchesStrategicMerge", "patchesJson6902", "generators", "transformers", "validators"],
  ...["configMapGenerator", "secretGenerator"],
];

/** Resolves to `undefined` for an object that only shares the file's name, such as a Kustomization of Flux. */
export async function readKustomization(file: InputPath): Promise<Kustomization | undefined> {
  const fields = parseConfigFile(await readTextAt(file), file.name);
  if (!isJsonObject(fields)) return { isComponent: false, inputs: [], fields: {} };
  if (fields.apiVersion && !String(fields.apiVersion).startsWith("kustomize.config.k8s.io/")) return undefined;
  const paths = inputFields.flatMap((field) => pathsIn(fields[field]));
  return {
    isComponent: fields.kind === "Component",
    inputs: paths.map((path) => resolve(dirname(file.path), path)),
    fields,
  };
}

function pathsIn(value: Json | undefined): string[] {
  // A generator's file may be given as KEY=PATH.
  if (typeof value === "string") return [value, value.replace(/^[^=]*=/, "")];
  if (isList(value)) return value.flatMap(pathsIn);
  return isJsonObject(value) ? [value.path, value.files, value.envs].flatMap(pathsIn) : [];
}

export async function buildKustomization({ path, name }: InputPath): Promise<Source> {
  const output = await runProgram("kustomize", ["build", resolve(path)])
    .catch((error: unknown) => {
      if (error instanceof MissingProgramError) return runProgram("kubectl", ["kustomize", resolve(path)]);
      throw error;
    })
    .catch((cause: unknown) => {
      throw new Error(`cannot build the kustomization in ${name}: ${safeMessageOf(cause)}`, { cause });
    });
  const built = `${name} (built)`;
  return parseSource(built, "kustomization", decodeText(output, built));
}

function safeMessageOf(error: unknown): string {
  if (error instanceof MissingProgramError)
    return "neither kustomize nor kubectl is on the PATH. Install one, or pipe in the output of kustomize build";
  const message = messageOf(error);
  // Kustomize quotes the literals, patch or object that it cannot read.
  const mayQuoteSecret = /\bSecret(Generator)?\b|literal|stringData|\bdata\b|env source/.test(message);
  return mayQuoteSecret ? "run kubectl kustomize on it to see why, as its message may quote a Secret" : message;
}
