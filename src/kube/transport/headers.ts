/** The HTTP headers that have a meaning of their own in the Kubernetes API. */
import type { OutgoingHttpHeaders } from "node:http";
import type { Impersonation } from "../config/access.ts";

const deprecation = /299 - "([\w./-]+ \w+ is deprecated(?:,? (?:unavailable )?in v[\d.]+\+)*(?:; use [\w./-]+ \w+)?)"/g;

export function impersonationHeaders(other: Impersonation | undefined): OutgoingHttpHeaders {
  if (other === undefined) return {};
  const headers: OutgoingHttpHeaders = { "impersonate-user": asUtf8(other.user) };
  if (other.uid) headers["impersonate-uid"] = asUtf8(other.uid);
  if (other.groups?.length) headers["impersonate-group"] = other.groups.map(asUtf8);
  for (const [key, values] of Object.entries(other.extra ?? {})) {
    headers[`impersonate-extra-${encodeURIComponent(key)}`] = values.map(asUtf8);
  }
  return headers;
}

/** Node sends one byte for each character of a header, which would make `Łucja` the user `Aucja`. */
function asUtf8(text: string): string {
  return Buffer.from(text).toString("latin1");
}

/** The server's own notices of a deprecated API version. Any other warning may be a webhook's, and quote an object. */
export function deprecationsIn(warning: string): string[] {
  return [...warning.matchAll(deprecation)].flatMap(([, text]) => text ?? []);
}
