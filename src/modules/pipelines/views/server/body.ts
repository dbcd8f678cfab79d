import type { IncomingMessage } from "node:http";
import { type Json, parseJson } from "../../../../formats/json.ts";
import { parseGoYaml } from "../../../../formats/yaml/read.ts";
import { bodyWithin } from "../../../../runtime/http/request-body.ts";
import { StatusError } from "../status-error.ts";

export interface Body {
  readonly mediaType: string;
  /** Null if nothing was sent. */
  readonly value: Json;
}

export const maxBytes = 1.5 * 2 ** 20;
const maxDepth = 100;

export function tooLarge(): StatusError {
  return new StatusError("RequestEntityTooLarge", "an object of a view, or a patch, may take at most 1.5 MiB");
}

export async function readBody(request: IncomingMessage): Promise<Body> {
  const bytes = await bodyWithin(request, maxBytes);
  if (bytes === undefined) throw tooLarge();
  return parseBody(request.headers["content-type"], bytes);
}

export function parseBody(contentType: string | undefined, bytes: Buffer): Body {
  const mediaType = contentType?.split(";")[0]?.trim().toLowerCase() || "application/json";
  if (bytes.length === 0) return { mediaType, value: null };
  const syntax = /^application\/(?:[\w-]+\+)?(json|yaml)$/.exec(mediaType)?.[1];
  if (syntax === undefined) throw new StatusError("UnsupportedMediaType", "send application/json or application/yaml");
  const value = parse(bytes, syntax === "json" ? [parseJson] : [parseJson, parseGoYaml]);
  if (value === undefined) throw new StatusError("BadRequest", `the body is not valid ${syntax.toUpperCase()}`);
  checkBounds(value);
  return { mediaType, value };
}

function parse(bytes: Buffer, parsers: readonly ((text: string) => Json)[]): Json | undefined {
  for (const parser of parsers) {
    try {
      return parser(new TextDecoder("utf-8", { fatal: true }).decode(bytes));
    } catch {
      // A parser's message would quote the text.
    }
  }
  return undefined;
}

/** Throws at the first excess of size or depth. Call it before recursing over or serializing a value. */
export function checkBounds(root: Json): void {
  let leastBytes = 0;
  const visit = (value: Json | undefined, depth: number): void => {
    leastBytes += typeof value === "string" ? value.length + 1 : 1;
    if (leastBytes > maxBytes) throw tooLarge();
    if ((typeof value === "number" || typeof value === "bigint") && !Number.isFinite(Number(value))) {
      throw new StatusError("BadRequest", "a number is out of range");
    }
    if (typeof value !== "object" || value === null) return;
    if (depth === maxDepth) throw new StatusError("BadRequest", `values may be nested at most ${maxDepth} levels deep`);
    if (!Array.isArray(value)) for (const key of Object.keys(value)) leastBytes += key.length;
    for (const child of Object.values(value)) visit(child, depth + 1);
  };
  visit(root, 0);
}
