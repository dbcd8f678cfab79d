/** Go's `net/url`, which unlike the WHATWG `URL` class normalises nothing and takes relative references. */
import type { Budget } from "../../core/budget.ts";
import type { Bytes } from "../../core/bytes.ts";
import { define, type FunctionTable, param } from "../../core/define-function.ts";
import { fault, shown } from "../../core/fault.ts";
import { rewrite } from "../../core/runes.ts";
import { GoMap, typeOf } from "../../core/values.ts";

const partNames = ["scheme", "userinfo", "host", "path", "query", "opaque", "fragment"] as const;
type Parts = Record<(typeof partNames)[number], Bytes>;

const unsafeIn = {
  host: /[^\w.~!$&'()*+,;=:[\]<>"-]/g,
  path: /[^\w.~$&+,/:;=@-]/g,
  userinfo: /[^\w.~$&+,;=-]/g,
  fragment: /[^\w.~$&+,/:;=?@!()*-]/g,
};

function percentEncode(text: Bytes, unsafe: RegExp, budget: Budget): Bytes {
  return rewrite(
    text,
    unsafe,
    budget,
    ([byte]) => `%${byte.charCodeAt(0).toString(16).toUpperCase().padStart(2, "0")}`,
  );
}

function percentDecode(text: Bytes, budget: Budget): Bytes {
  return rewrite(text, /%([\da-f]{2})?/gi, budget, ([, hex]) => {
    if (hex === undefined) throw fault`${text} has a % without two hexadecimal digits`;
    return String.fromCharCode(Number.parseInt(hex, 16));
  });
}

function cut(text: Bytes, separator: string): [Bytes, Bytes?] {
  const at = text.indexOf(separator);
  return at === -1 ? [text] : [text.slice(0, at), text.slice(at + 1)];
}

function parseUrl(text: Bytes, budget: Budget): Parts {
  const [reference, fragment = ""] = cut(text, "#");
  if (/[^ -~\x80-\xff]/.test(reference)) throw fault`the URL ${text} has a control character`;
  const prefix = /^[a-z][a-z\d+.-]*:/i.exec(reference)?.[0] ?? "";
  const scheme = prefix.slice(0, -1).toLowerCase();
  const [rest, query = ""] = cut(reference.slice(prefix.length), "?");
  const parts = {
    scheme,
    userinfo: "",
    host: "",
    path: "",
    query,
    opaque: "",
    fragment: percentDecode(fragment, budget),
  };
  if (scheme !== "" && !rest.startsWith("/")) return { ...parts, opaque: rest };
  if (cut(rest, "/")[0].includes(":")) throw fault`the URL ${text} has a colon but no valid scheme`;
  if (!rest.startsWith("//") || (scheme === "" && rest.startsWith("///")))
    return { ...parts, path: percentDecode(rest, budget) };
  const [authority] = cut(rest.slice(2), "/");
  const at = authority.lastIndexOf("@");
  return {
    ...parts,
    userinfo: at === -1 ? "" : normalUserinfo(authority.slice(0, at), budget),
    host: parseHost(authority.slice(at + 1), budget),
    path: percentDecode(rest.slice(2 + authority.length), budget),
  };
}

function normalUserinfo(text: Bytes, budget: Budget): Bytes {
  if (/[^\w.:~!$&'()*+,;=%@-]/.test(text)) throw fault`the user or password ${text} must be percent-encoded`;
  return cut(text, ":")
    .map((part = "") => percentEncode(percentDecode(part, budget), unsafeIn.userinfo, budget))
    .join(":");
}

function parseHost(host: Bytes, budget: Budget): Bytes {
  const bracketed = host.startsWith("[");
  const portAt = bracketed ? host.lastIndexOf("]") + 1 : host.lastIndexOf(":");
  if (portAt !== -1 && !/^(?::\d*)?$/.test(host.slice(portAt))) throw fault`the host ${host} has an invalid port`;
  // ASCII may be percent-encoded only in the zone of an IPv6 address.
  const name = bracketed && host.includes("%25") ? host.slice(0, host.indexOf("%25")) : host;
  if (/[^\w.~!$&'()*+,;=:[\]<>"%\x80-\xff-]/.test(host) || /%(?!25)[0-7]/.test(name))
    throw fault`the host ${host} has an invalid character`;
  return percentDecode(host, budget);
}

function hostnameOf(host: Bytes): Bytes {
  const name = host.replace(/:\d*$/, "");
  return name.startsWith("[") && name.endsWith("]") ? name.slice(1, -1) : name;
}

function joinUrl(parts: Parts, budget: Budget): Bytes {
  const { scheme, host, query, opaque, fragment } = parts;
  const user = parts.userinfo === "" ? "" : `${normalUserinfo(parts.userinfo, budget)}@`;
  const path = parts.path === "*" ? "*" : percentEncode(parts.path, unsafeIn.path, budget);
  let text = scheme === "" ? "" : `${scheme}:`;
  if (opaque !== "") text += opaque;
  else {
    if (host !== "" || user !== "" || (scheme !== "" && path !== ""))
      text += `//${user}${percentEncode(host, unsafeIn.host, budget)}`;
    if (host !== "" && path !== "" && !path.startsWith("/")) text += "/";
    // Otherwise the first segment would read as a scheme.
    if (text === "" && cut(path, "/")[0].includes(":")) text = "./";
    text += path;
  }
  if (query !== "") text += `?${query}`;
  return fragment === "" ? text : `${text}#${percentEncode(fragment, unsafeIn.fragment, budget)}`;
}

export const urlFunctions: FunctionTable = {
  urlParse: define([param.string], ([text], { budget }) => {
    budget.reserveBytes(text.length);
    const parts = parseUrl(text, budget);
    return new GoMap(new Map(Object.entries({ ...parts, hostname: hostnameOf(parts.host) })));
  }),
  urlJoin: define([param.map], ([{ entries }], { budget }) => {
    const parts = partNames.map((name) => {
      const part = entries.has(name) ? (entries.get(name) ?? null) : "";
      if (typeof part !== "string") throw fault`the ${shown(name)} must be a string, not ${shown(typeOf(part))}`;
      return [name, part];
    });
    return joinUrl(Object.fromEntries(parts) as Parts, budget);
  }),
};
