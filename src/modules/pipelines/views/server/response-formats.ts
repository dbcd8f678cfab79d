/** The forms in which objects are sent: whole, or as the rows of a table. */
import type { JsonObject } from "../../../../formats/json.ts";
import { timestamp } from "../../../../formats/time.ts";
import { cellsOf, columnNames } from "../columns.ts";
import { type View, type ViewEntry, type ViewObject, viewUid, viewVersion } from "../store.ts";

export interface ResponseFormat {
  readonly itemsField: "items" | "rows";
  /** A list, without its items. */
  envelope(version: number): JsonObject;
  item(entry: ViewEntry): JsonObject;
  single(entry: ViewEntry): JsonObject;
}

export function withServerMetadata(view: View, { object, version, createdMs }: ViewEntry): ViewObject {
  const uid = viewUid(view, object.metadata);
  const metadata = {
    ...object.metadata,
    uid,
    resourceVersion: String(version),
    creationTimestamp: timestamp(createdMs),
  };
  return { ...object, metadata } as ViewObject;
}

export function formatFor(view: View, accept: string | undefined, query: URLSearchParams): ResponseFormat {
  const [preferred = ""] = (accept ?? "").split(",").filter((type) => type.includes("application/json"));
  const parameters = preferred.split(";").map((parameter) => parameter.trim());
  return parameters.includes("as=Table") && parameters.includes("v=v1")
    ? tableFormat(view, query.get("includeObject"))
    : objectFormat(view);
}

function objectFormat(view: View): ResponseFormat {
  const item = (entry: ViewEntry): JsonObject => withServerMetadata(view, entry);
  const list = { apiVersion: `${view.group}/${viewVersion}`, kind: `${view.kind}List` };
  return {
    itemsField: "items",
    envelope: (version) => ({ ...list, metadata: { resourceVersion: String(version) } }),
    item,
    single: item,
  };
}

function tableFormat(view: View, include: string | null): ResponseFormat {
  const apiVersion = "meta.k8s.io/v1";
  const columnDefinitions = columnNames.map((name) => {
    return { name, type: "string", format: name === "Name" ? "name" : "", description: "", priority: 0 };
  });
  const envelope = (version: number): JsonObject => {
    return { apiVersion, kind: "Table", metadata: { resourceVersion: String(version) }, columnDefinitions };
  };
  const item = (entry: ViewEntry): JsonObject => {
    const whole = withServerMetadata(view, entry);
    const partial = { apiVersion, kind: "PartialObjectMetadata", metadata: whole.metadata };
    return { cells: cellsOf(whole), object: include === "None" ? null : include === "Object" ? whole : partial };
  };
  return {
    itemsField: "rows",
    envelope,
    item,
    single: (entry) => ({ ...envelope(entry.version), rows: [item(entry)] }),
  };
}
