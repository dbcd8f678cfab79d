/** Requests to the keelson process. */
import { store, stored } from "./storage.ts";

export type Answer<T> = { readonly is: "answered"; readonly value: T } | { readonly is: "lost" | "unauthorized" };

/** The server answers every request within a second or two, so a longer silence means that it is stopped or frozen. */
const timeoutMs = 6000;
let offeredToken = /^#token=([\w-]+)$/.exec(location.hash)?.[1];

/**
 * Moves the token from the address bar to the browser's storage, so that a link or a screenshot that is shared does not
 * have it. Call it only once the token has worked, so that an old link cannot lock the other tabs out.
 */
function keepToken(token: string): void {
  if (location.hash !== "") history.replaceState(null, "", location.pathname + location.search);
  if (store("token", token)) offeredToken = undefined;
}

export async function ask<T>(path: string, signal?: AbortSignal, method = "GET"): Promise<Answer<T>> {
  const token = offeredToken ?? stored("token");
  try {
    const response = await fetch(`/api${path}`, {
      method,
      headers: { authorization: `Bearer ${token}` },
      signal: AbortSignal.any([AbortSignal.timeout(timeoutMs), ...(signal ? [signal] : [])]),
    });
    if (!response.ok) return { is: response.status === 401 ? "unauthorized" : "lost" };
    if (offeredToken !== undefined) keepToken(offeredToken);
    return { is: "answered", value: (await response.json()) as T };
  } catch {
    return { is: "lost" };
  }
}

export function delay(delayMs: number): Promise<void> {
  return new Promise((resolve) => setTimeout(resolve, delayMs));
}
