/** Requests to the keelson process. */
import { store, stored } from "./storage.ts";

export type Answer<T> = { readonly is: "answered"; readonly value: T } | { readonly is: "lost" | "unauthorized" };

/** The server answers every request within a second or two, so a longer silence means that it is stopped or frozen. */
const timeoutMs = 6000;
let offeredToken: string | undefined;

/** Takes the token out of the address bar, so that a link or a screenshot that is shared does not have it. */
export function takeToken(): void {
  offeredToken = /^#token=([\w-]+)$/.exec(location.hash)?.[1];
  if (offeredToken !== undefined) history.replaceState(null, "", location.pathname + location.search);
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
    // Only a token that works is kept, so that an old link cannot lock the other tabs out.
    if (offeredToken !== undefined && store("token", offeredToken)) offeredToken = undefined;
    return { is: "answered", value: (await response.json()) as T };
  } catch {
    return { is: "lost" };
  }
}

export function delay(delayMs: number): Promise<void> {
  return new Promise((resolve) => setTimeout(resolve, delayMs));
}
