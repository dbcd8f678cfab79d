/** Compares two redis.conf files, to see whether CONFIG SET can apply the difference. */
import { isUtf8 } from "node:buffer";
import { sameJson } from "../../../formats/json.ts";
import { confLinesOf } from "./syntax.ts";

export type ConfigChange =
  { is: "none" } | { is: "live"; pairs: [string, string][] } | { is: "restart"; directives: string[] };

interface Setting {
  /** As last spelled, since an older server may know only that spelling. */
  readonly name: string;
  readonly values: readonly string[];
}

/** Each line adds to the earlier ones, and CONFIG SET knows none of them. */
const declarations = new Set(["include", "loadmodule", "rename-command", "user"]);

/** Immutable or protected in every version of both servers. About any other directive, only the server knows. */
const readAtStart = new Set([
  ...declarations,
  ...["aclfile", "always-show-logo", "appenddirname", "appendfilename", "cluster-config-file", "cluster-enabled"],
  ...["cluster-port", "daemonize", "databases", "dbfilename", "dir", "disable-thp", "enable-debug-command"],
  ...["enable-module-command", "enable-protected-configs", "logfile", "pidfile", "replicaof", "set-proc-title"],
  ...["supervised", "syslog-enabled", "syslog-facility", "syslog-ident", "tcp-backlog", "unixsocket", "unixsocketperm"],
]);

const bufferLimit = "client-output-buffer-limit";

/**
 * What it takes to bring a server that runs on the file `before` to the file `after`. The pairs are for one
 * CONFIG SET, which the server may still refuse as immutable or unknown. A line with unbalanced quotes counts as
 * absent, so check `configProblem` first.
 */
export function configChange(before: string, after: string): ConfigChange {
  const [old, wanted] = [settingsOf(before), settingsOf(after)];
  const removed = [...old].filter(([key]) => !wanted.has(key));
  const changed = [...wanted].filter(([key, { values }]) => !sameJson(values, old.get(key)?.values));
  const blocking = [...removed, ...changed.filter(([key, setting]) => readAtStart.has(key) || !isText(setting))];
  if (blocking.length > 0) return { is: "restart", directives: [...new Set(blocking.map(([, { name }]) => name))] };

  // CONFIG SET refuses a name that comes twice, as the buffer limits of two classes would.
  const pairs = new Map<string, string[]>();
  for (const [, { name, values }] of changed) pairs.set(name, [...(pairs.get(name) ?? []), ...values]);
  if (pairs.size === 0) return { is: "none" };
  return { is: "live", pairs: [...pairs].map(([name, values]) => [name, bytesOf(values).toString()]) };
}

/** What a server that reads `conf` takes for a directive, or `undefined` if no line sets it. */
export function valueIn(conf: string, directive: string): string | undefined {
  return settingsOf(conf).get(withoutAlias(directive))?.values.join(" ");
}

function bytesOf(values: readonly string[]): Buffer {
  return Buffer.from(values.join(" "), "latin1");
}

/** Other bytes would not survive being sent as a string. */
function isText({ values }: Setting): boolean {
  return isUtf8(bytesOf(values));
}

function settingsOf(text: string): Map<string, Setting> {
  const settings = new Map<string, Setting>();
  for (const { words } of confLinesOf(text)) {
    if (words === undefined) continue;
    const [name = "", ...values] = words;
    const key = withoutAlias(name);
    const earlier = settings.get(key)?.values ?? [];
    const parts = values.flatMap((value) => value.split(" ")).filter((part) => part !== "");
    if (key === "save") {
      settings.set(key, { name, values: parts.length === 0 ? [] : [...earlier, ...parts] });
    } else if (key === bufferLimit && parts.length > 0) {
      for (let at = 0; at < parts.length; at += 4) {
        const clients = withoutAlias(parts[at]?.toLowerCase() ?? "");
        settings.set(`${key} ${clients}`, { name, values: [clients, ...parts.slice(at + 1, at + 4)] });
      }
    } else {
      settings.set(key, { name, values: declarations.has(key) ? [...earlier, JSON.stringify(values)] : values });
    }
  }
  return settings;
}

function withoutAlias(name: string): string {
  if (name === "lua-time-limit") return "busy-reply-threshold";
  return name.replace("slave", "replica").replace("master", "primary").replace("ziplist", "listpack");
}
