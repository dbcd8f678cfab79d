/** Flags as kubectl and Go programs take them. Each parser says what it expects, and commander names the flag. */

import { type Command, InvalidArgumentError, Option } from "commander";
import { isDnsLabel, isDnsSubdomain } from "../../formats/names.ts";
import { parseDurationMs } from "../../formats/time.ts";
import type { ObjectRef } from "../../kube/objects/object.ts";
import type { BindAddress } from "../../runtime/http/listener.ts";

export function withClusterFlags(command: Command): Command {
  return command
    .option("--kubeconfig <file>", "kubeconfig to use instead of KUBECONFIG or ~/.kube/config")
    .option("--context <name>", "context to use instead of the current one");
}

export function filesFlag(description: string): Option {
  return new Option("-f, --filename <path>", description).argParser((path, earlier: string[] = []) => [
    ...earlier,
    path,
  ]);
}

export function outputFlag(): Option {
  return new Option("-o, --output <format>", "print data in this format").choices(["json", "yaml"]);
}

/** A flag that is given alone, with `=true` or with `=false`. */
export function booleanFlag(flag: string, description: string, fallback: boolean): Option {
  return new Option(`${flag} [true|false]`, description)
    .preset("true")
    .default(fallback)
    .argParser((text) => {
      if (text !== "true" && text !== "false") throw new InvalidArgumentError("Use true or false.");
      return text === "true";
    });
}

export function addressFlag(flag: string, description: string, port: number): Option {
  return new Option(`${flag} <address>`, description).default({ port }, `:${port}`).argParser(parseAddress);
}

function parseAddress(text: string): BindAddress | "off" {
  if (text === "0") return "off";
  const [, bracketed, host, port] = /^(?:\[([0-9a-fA-F:.]+)\]|([\w.-]*)):(\d{1,5})$/.exec(text) ?? [];
  if (port === undefined || Number(port) > 65535) throw new InvalidArgumentError("Use :PORT, HOST:PORT, or 0 for off.");
  return { host: bracketed ?? (host || undefined), port: Number(port) };
}

export function parseCount(text: string): number {
  if (!/^\d+$/.test(text) || Number(text) >= 2 ** 31) {
    throw new InvalidArgumentError("Use a whole number from 0 to 2147483647.");
  }
  return Number(text);
}

export function parseNamespace(text: string): string {
  if (!isDnsLabel(text)) throw new InvalidArgumentError(`"${text}" is not a namespace name.`);
  return text;
}

export function parseAccount(text: string): Required<ObjectRef> {
  const [namespace = "", name, ...more] = text.split("/");
  if (name === undefined || more.length > 0) throw new InvalidArgumentError("Use NAMESPACE/NAME.");
  return { namespace: parseNamespace(namespace), name: parseName(name) };
}

export function parseName(text: string): string {
  if (!isDnsSubdomain(text)) throw new InvalidArgumentError(`"${text}" is not an object name.`);
  return text;
}

/** A comma-separated list that may also be given by repeating the flag. */
export function listOf<T>(parse: (text: string) => T): (text: string, earlier?: readonly T[]) => T[] {
  return (text, earlier = []) => {
    const items = text.split(",").map((item) => item.trim());
    return [...new Set([...earlier, ...items.filter((item) => item !== "").map(parse)])];
  };
}

export function parseTimeout(text: string): number {
  const timeoutMs = parseDurationMs(text);
  if (timeoutMs === undefined || timeoutMs >= 2 ** 31)
    throw new InvalidArgumentError("Use a duration such as 90s or 1h30m, of 24 days at most.");
  return timeoutMs;
}

/** The flags that configure a migration Job, shared by `run` and `migration render`. */
export interface JobFlags {
  readonly backoffLimit: number;
  readonly activeDeadlineSeconds: number;
  readonly migrationLogTail: boolean;
}

export function withJobFlags(command: Command): Command {
  return command
    .option("--backoff-limit <count>", "pod retries within one Job of the OpenFGA profile", parseCount, 3)
    .option("--active-deadline-seconds <seconds>", "time limit of a migration Job; 0 is none", parseCount, 0)
    .addOption(
      booleanFlag("--migration-log-tail", "quote the end of a failed migration's output in Events and status", false),
    );
}
