import { decodeUtf8 } from "./bytes.ts";

/** Text that holds no data: a type's name, a limit, or a piece of the template itself. */
export interface Shown {
  readonly shown: string;
}

export function shown(text: string | number): Shown {
  return { shown: String(text) };
}

/** Why an action failed. Make one with `fault`. `message` holds no data; `detail` is the same with the data. */
export class Fault extends Error {
  readonly detail: string;

  constructor(message: string, detail: string, options?: ErrorOptions) {
    super(message, options);
    this.detail = detail;
  }
}

/** The only fault whose `cause` leaves the engine: any other might hold data. */
export class LookupFault extends Fault {}

const longestQuote = 200;

/**
 * Templates read Secrets and their errors reach logs, so whatever is interpolated here is left out of the message
 * unless it is wrapped in `shown`. A string is taken for `Bytes`, and quoted.
 *
 * ```ts
 * throw fault`${version} is not a semantic version`; // message: (hidden) is not a semantic version
 * throw fault`cannot sort a ${shown(typeOf(value))}`;
 * ```
 */
export function fault(words: TemplateStringsArray, ...parts: readonly (Shown | string | number | bigint)[]): Fault {
  let message = words[0] ?? "";
  let detail = message;
  parts.forEach((part, index) => {
    const after = words[index + 1] ?? "";
    message += (typeof part === "object" ? part.shown : "(hidden)") + after;
    detail += (typeof part === "object" ? part.shown : quotedData(part)) + after;
  });
  return new Fault(message, detail);
}

function quotedData(part: string | number | bigint): string {
  if (typeof part !== "string") return String(part);
  return JSON.stringify(decodeUtf8(part.slice(0, longestQuote))) + (part.length > longestQuote ? "..." : "");
}
