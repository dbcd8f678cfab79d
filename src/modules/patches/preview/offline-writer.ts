/** Stands in for the API server: it refuses a field that the kind does not have, and ignores a patch to `status`. */
import { isJsonObject, isList, type Json, type JsonObject } from "../../../formats/json.ts";
import { mapAt } from "../../../formats/patch/merge-rules.ts";
import { own } from "../../../formats/patch/tree.ts";
import type { KnownKinds } from "../../../kube/known-kinds.ts";
import { describePath, type Path } from "../../../runtime/targets/paths.ts";
import type { Writer } from "../act/account.ts";
import { unknownFields } from "../act/refusal.ts";
import { type Draft, predict } from "../decide/predict.ts";
import type { Subject, World } from "../observe/object-reader.ts";
import { fieldsOfTypes, typesOfKinds } from "./field-names.generated.ts";

export function offlineWriter(kinds: KnownKinds, world: World): Writer {
  const store = (target: Subject, predicted: Subject, draft: Draft): Subject => {
    const { unknownIn, keepsStatus } = rulesFor(target, kinds);
    const before = new Set(unknownIn(target).map((path) => describePath(path)));
    const added = unknownIn(predicted)
      .map((path) => describePath(path))
      .filter((path) => !before.has(path));
    if (added.length > 0) throw unknownFields(added, target, draft);
    return keepsStatus ? ({ ...predicted, status: target.status } as unknown as Subject) : predicted;
  };
  return {
    patch: async (target, _, { draft, predicted }) => store(target, predicted, draft),
    rewrite: async (_, wanted) => wanted,
    apply: async (target, _, draft) => store(target, await predict(target, draft, world), draft),
    handBack: async (target) => target,
  };
}

interface Rules {
  readonly unknownIn: (object: Subject) => Path[];
  readonly keepsStatus: boolean;
}

function rulesFor(target: Subject, kinds: KnownKinds): Rules {
  const type = own(typesOfKinds, `${target.apiVersion} ${target.kind}`);
  if (type !== undefined) return { unknownIn: (object) => unknownInType(object, type, []), keepsStatus: true };
  const { versions } = mapAt(kinds.crdOf(target), "spec");
  const served = target.apiVersion.split("/").at(-1);
  const version = (isList(versions) ? versions : []).find((item) => isJsonObject(item) && item.name === served);
  return {
    unknownIn: ({ apiVersion: _, kind: __, metadata, ...rest }) => [
      ...unknownInType(metadata as unknown as Json, "meta.v1.ObjectMeta", ["metadata"]),
      ...unknownInSchema(rest, mapAt(version, "schema").openAPIV3Schema, []),
    ],
    keepsStatus: mapAt(version, "subresources").status !== undefined,
  };
}

function unknownInType(value: Json | undefined, type: string, path: Path): Path[] {
  const fields = own(fieldsOfTypes, type);
  if (fields === undefined) return [];
  if (isList(value)) return value.flatMap((item, index) => unknownInType(item, type, [...path, index]));
  return entriesIn(value).flatMap(([key, child]) => {
    const inner = own(fields, key);
    return inner === undefined ? [[...path, key]] : unknownInType(child, inner, [...path, key]);
  });
}

function unknownInSchema(value: Json | undefined, schema: Json | undefined, path: Path): Path[] {
  if (!isJsonObject(schema) || schema["x-kubernetes-embedded-resource"]) return [];
  const isOpen = schema["x-kubernetes-preserve-unknown-fields"] === true;
  if (isList(value))
    return isOpen ? [] : value.flatMap((item, index) => unknownInSchema(item, schema.items, [...path, index]));
  return entriesIn(value).flatMap(([key, child]) => {
    const inner = own(mapAt(schema, "properties"), key) ?? schema.additionalProperties;
    return inner === undefined && !isOpen ? [[...path, key]] : unknownInSchema(child, inner, [...path, key]);
  });
}

function entriesIn(value: Json | undefined): [string, JsonObject[string]][] {
  return isJsonObject(value) ? Object.entries(value).filter(([, child]) => child !== undefined) : [];
}
