/** How `keelson ui` reads one object of a module in detail. What a module returns is sent to the browser as it is. */
import { messageOf } from "../../formats/text.ts";
import type { Source } from "../../kube/cache/informer.ts";
import type { Client } from "../../kube/client/client.ts";
import { hasCode, UnavailableError } from "../../kube/errors.ts";

export interface DetailContext {
  readonly client: Client;
  /** Asks for another read whenever one of these objects changes. */
  watch(source: Source): void;
  /** Asks for another read soon, because something is changing that no watch reports. */
  poll(): void;
}

/** Why a page, or a part of it, cannot be shown. */
export interface Unreadable {
  readonly is: "forbidden" | "missing";
  readonly message: string;
}

export type Readable<T> = { readonly is: "read"; readonly value: T } | Unreadable;

/** Something that a page is about does not exist. */
export class MissingError extends Error {}

/** Turns a refusal, or an object or a kind that does not exist, into a value. Rejects for any other error. */
export async function readable<T>(reading: Promise<T>): Promise<Readable<T>> {
  try {
    return { is: "read", value: await reading };
  } catch (error) {
    const message = messageOf(error);
    const reason = error instanceof UnavailableError ? error.reason : undefined;
    if (hasCode(error, 403) || reason === "Forbidden") return { is: "forbidden", message };
    if (error instanceof MissingError || hasCode(error, 404) || reason === "KindNotFound")
      return { is: "missing", message };
    throw error;
  }
}

export function valueOr<T, U>(read: Readable<T>, fallback: U): T | U {
  return read.is === "read" ? read.value : fallback;
}

export function unreadableOf(reads: readonly Readable<unknown>[]): Unreadable[] {
  return reads.filter((read) => read.is !== "read");
}
