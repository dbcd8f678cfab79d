/** Requests about one object. Each runs to its end without yielding, so nothing comes between a check and its write. */

import { randomInt } from "node:crypto";
import { isJsonObject, type Json, type JsonObject } from "../../../../formats/json.ts";
import { PatchError } from "../../../../formats/patch/errors.ts";
import { applyJsonPatch } from "../../../../formats/patch/json-patch.ts";
import { applyMergePatch } from "../../../../formats/patch/merge-patch.ts";
import { schemalessCustomKind } from "../../../../formats/patch/schema.ts";
import { applyStrategicPatch } from "../../../../formats/patch/strategic/apply.ts";
import { StatusError } from "../status-error.ts";
import { type View, type ViewEntry, type ViewObject, viewKey, viewUid } from "../store.ts";
import type { Body } from "./body.ts";
import { resourceName } from "./discovery.ts";
import { withServerMetadata } from "./response-formats.ts";
import type { ObjectRoute } from "./route.ts";
import { type Destination, invalid, validObject } from "./validate.ts";

export interface Target extends Destination {
  readonly view: View;
  readonly query: URLSearchParams;
}

export interface WriteResponse {
  readonly code: number;
  readonly body: JsonObject;
}

export const applyType = "application/apply-patch+yaml";

const patchers = new Map<string, (object: JsonObject, patch: Json) => Json>([
  ["application/json-patch+json", applyJsonPatch],
  ["application/merge-patch+json", applyMergePatch],
  [
    "application/strategic-merge-patch+json",
    (object, patch) => applyStrategicPatch(object, patch, schemalessCustomKind()),
  ],
  // Views have no field managers, so server-side apply acts as a merge patch.
  [applyType, applyMergePatch],
]);

export function existing(target: Target): ViewEntry {
  const entry = target.view.entries.get(viewKey(target));
  if (entry === undefined) throw errorAbout(target, "NotFound", "not found");
  return entry;
}

export function write(verb: Exclude<ObjectRoute["verb"], "get">, target: Target, body: Body): WriteResponse {
  switch (verb) {
    case "create":
      return create(target, body.value);
    case "update":
      return replace(target, body.value);
    case "patch":
      return replace(target, patched(target, body));
    case "delete":
      return remove(target, body.value);
  }
}

function create(target: Target, value: Json): WriteResponse {
  const object = validObject(value, target, (prefix) => freeName(target, prefix));
  if (target.view.entries.has(viewKey(object.metadata))) {
    throw errorAbout({ ...target, name: object.metadata.name }, "AlreadyExists", "already exists");
  }
  return { code: 201, body: store(target, object, undefined) };
}

/** Implements `generateName` as the API server does: the result has at most 63 characters. */
function freeName({ view, namespace }: Target, prefix: string): string {
  const letters = "bcdfghjklmnpqrstvwxz2456789";
  const start = [...prefix].slice(0, 58).join("");
  for (;;) {
    const name = start + Array.from({ length: 5 }, () => letters[randomInt(letters.length)]).join("");
    if (!view.entries.has(viewKey({ namespace, name }))) return name;
  }
}

function replace(target: Target, value: Json): WriteResponse {
  const object = validObject(value, target);
  const current = existing(target);
  checkPreconditions(target, current, object.metadata);
  return { code: 200, body: store(target, object, current) };
}

function patched(target: Target, { mediaType, value }: Body): Json {
  const apply = patchers.get(mediaType);
  if (apply === undefined) {
    throw new StatusError("UnsupportedMediaType", `a patch must be one of ${[...patchers.keys()].join(", ")}`);
  }
  try {
    return apply(withServerMetadata(target.view, existing(target)), value);
  } catch (error) {
    if (!(error instanceof PatchError)) throw error;
    throw error.kind === "malformed"
      ? new StatusError("BadRequest", error.message)
      : invalid(target, "patch", error.message);
  }
}

/** The response does not include the object, since a caller who may delete may not be allowed to read. */
function remove(target: Target, value: Json): WriteResponse {
  const options = value ?? {};
  const preconditions = isJsonObject(options) ? (options.preconditions ?? {}) : undefined;
  if (!isJsonObject(options) || !isJsonObject(preconditions)) {
    throw new StatusError("BadRequest", "the body must be DeleteOptions");
  }
  const dryRun = isDryRun([...target.query.getAll("dryRun"), ...[options.dryRun ?? []].flat()]);
  checkPreconditions(target, existing(target), preconditions);
  if (!dryRun) target.view.delete(viewKey(target), "outside");
  const details = { ...detailsOf(target), uid: viewUid(target.view, target) };
  return { code: 200, body: { apiVersion: "v1", kind: "Status", metadata: {}, status: "Success", details } };
}

function store({ view, query }: Target, object: ViewObject, current: ViewEntry | undefined): JsonObject {
  if (!isDryRun(query.getAll("dryRun"))) return withServerMetadata(view, view.put(object, "outside"));
  if (current !== undefined) return withServerMetadata(view, { ...current, object });
  // Only a write gives an object a version.
  const unwritten = withServerMetadata(view, { version: 0, createdMs: Date.now(), object });
  return { ...unwritten, metadata: { ...unwritten.metadata, resourceVersion: undefined } };
}

function isDryRun(values: readonly unknown[]): boolean {
  if (values.some((value) => value !== "All")) throw new StatusError("BadRequest", "dryRun must be All");
  return values.length > 0;
}

function checkPreconditions(target: Target, current: ViewEntry, wanted: JsonObject): void {
  const { metadata } = withServerMetadata(target.view, current);
  for (const field of ["uid", "resourceVersion"]) {
    if ((wanted[field] ?? "") !== "" && wanted[field] !== metadata[field]) {
      throw errorAbout(target, "Conflict", `has another ${field}; read it again and retry`);
    }
  }
}

function detailsOf({ view, name }: Target): JsonObject {
  return { name, group: view.group, kind: resourceName(view) };
}

function errorAbout(target: Target, reason: "NotFound" | "AlreadyExists" | "Conflict", problem: string): StatusError {
  const { view, name } = target;
  return new StatusError(reason, `${resourceName(view)}.${view.group} "${name}" ${problem}`, detailsOf(target));
}
