/** Parses a request once. Authorization and handling both use the result, so they cannot disagree. */

import { StatusError } from "../status-error.ts";
import { parseSelection, type Selection } from "./selection.ts";

export interface DocumentRoute {
  readonly verb: "document";
  readonly path: string;
}

interface RequestPath {
  readonly group: string;
  readonly version: string;
  readonly resource: string;
  /** Empty means every namespace for a list or a watch, and no namespace otherwise. */
  readonly namespace: string;
  /** Empty unless the request can concern only one name. */
  readonly name: string;
  readonly query: URLSearchParams;
}

export type CollectionRoute = RequestPath & { readonly verb: "list" | "watch"; readonly selection: Selection };
export type ObjectRoute = RequestPath & { readonly verb: "get" | "create" | "update" | "patch" | "delete" };
export type Route = DocumentRoute | CollectionRoute | ObjectRoute;

const verbsOnNames = new Map<string, ObjectRoute["verb"]>([
  ["GET", "get"],
  ["PUT", "update"],
  ["PATCH", "patch"],
  ["DELETE", "delete"],
]);

export function parseRoute(method: string, url: string): Route {
  // `URL` would resolve `..`, which here is a name like any other.
  const [, path = "", search = ""] = /^([^?]*)\??(.*)$/.exec(url) ?? [];
  const [root, group = "", version = "", ...rest] = path.replace(/\/$/, "").split("/").slice(1).map(decodeSegment);
  if (root !== "apis" || rest.length === 0) {
    if (method !== "GET") throw notAllowed(method);
    return { verb: "document", path: path.replace(/(.)\/$/, "$1") };
  }
  const [namespace = "", resource = "", name = "", ...beyond] =
    rest[0] === "namespaces" && rest.length > 2 ? rest.slice(1) : ["", ...rest];
  if (beyond.length > 0 || rest.includes("")) throw new StatusError("NotFound", "views have nothing at this path");
  const query = new URLSearchParams(search);
  const requestPath = { group, version, resource, namespace, name, query };
  if (method === "GET" && (name === "" || isSet(query, "watch"))) {
    const selection = parseSelection(requestPath, query);
    return { ...requestPath, verb: isSet(query, "watch") ? "watch" : "list", name: selection.onlyName, selection };
  }
  const verb = name === "" ? (method === "POST" ? "create" : undefined) : verbsOnNames.get(method);
  if (verb === undefined) throw notAllowed(method);
  return { ...requestPath, verb };
}

export function isSet(query: URLSearchParams, flag: string): boolean {
  return !["false", "0"].includes(query.get(flag)?.toLowerCase() ?? "false");
}

export function wholeNumber(query: URLSearchParams, parameter: string): number {
  const text = query.get(parameter) ?? "";
  if (!/^\d*$/.test(text)) throw new StatusError("BadRequest", `${parameter} must be a whole number`);
  return Number(text);
}

function decodeSegment(segment: string): string {
  try {
    return decodeURIComponent(segment);
  } catch {
    throw new StatusError("BadRequest", "the path is not properly percent-encoded");
  }
}

function notAllowed(method: string): StatusError {
  return new StatusError("MethodNotAllowed", `${method} is not served at this path`);
}
