import { matchesSelector, parseSelector } from "../../../../formats/selector.ts";
import { messageOf } from "../../../../formats/text.ts";
import { StatusError } from "../status-error.ts";
import type { ViewObject } from "../store.ts";

export interface Selection {
  /** If not empty, no object of another name matches. */
  readonly onlyName: string;
  matches(object: ViewObject): boolean;
}

interface FieldTerm {
  readonly field: "name" | "namespace";
  readonly equal: boolean;
  readonly value: string;
}

/** The objects that the path, `labelSelector` and `fieldSelector` all admit. */
export function parseSelection(path: Readonly<Record<FieldTerm["field"], string>>, query: URLSearchParams): Selection {
  const labels = labelSelectorOf(query.get("labelSelector") ?? "");
  const terms = [
    ...(["namespace", "name"] as const).flatMap((field) =>
      path[field] === "" ? [] : [{ field, equal: true, value: path[field] }],
    ),
    ...(query.get("fieldSelector")?.match(/(?:\\.|[^,])+/gs) ?? []).map(parseFieldTerm),
  ];
  return {
    onlyName: terms.find(({ field, equal }) => field === "name" && equal)?.value ?? "",
    matches: ({ metadata }) =>
      terms.every(({ field, equal, value }) => ((metadata[field] ?? "") === value) === equal) &&
      matchesSelector(labels, metadata.labels ?? {}),
  };
}

function labelSelectorOf(text: string): ReturnType<typeof parseSelector> {
  try {
    return parseSelector(text);
  } catch (error) {
    throw new StatusError("BadRequest", messageOf(error));
  }
}

function parseFieldTerm(term: string): FieldTerm {
  const [, field, operator, value = ""] = /^metadata\.(name|namespace)(!=|==?)(.*)$/s.exec(term) ?? [];
  if (field !== "name" && field !== "namespace") {
    throw new StatusError("BadRequest", "a field selector can only compare metadata.name or metadata.namespace");
  }
  return { field, equal: operator !== "!=", value: value.replace(/\\([\\,=])/g, "$1") };
}
