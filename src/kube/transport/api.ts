import type { IncomingHttpHeaders, OutgoingHttpHeaders } from "node:http";
import { text as readText } from "node:stream/consumers";
import { deepFreeze, type Json, parseJson, stringifyJson } from "../../formats/json.ts";
import { headBytes } from "../../formats/text.ts";
import { Semaphore } from "../async/semaphore.ts";
import { Deadline, orAbort, pause } from "../async/timing.ts";
import type { ClusterAccess, Impersonation } from "../config/access.ts";
import { ApiError, NetworkError } from "../errors.ts";
import { deprecationsIn, impersonationHeaders } from "./headers.ts";
import type { HttpResponse } from "./http-messages.ts";
import { Transport } from "./transport.ts";

export interface ApiRequest {
  readonly method: "GET" | "POST" | "PUT" | "PATCH" | "DELETE";
  readonly path: string;
  readonly query?: Readonly<Record<string, string | number | boolean | undefined>>;
  readonly body?: unknown;
  readonly contentType?: string;
  readonly accept?: string;
  /** Starts every error message, as in `create Job shop/web-migrate`. */
  readonly action: string;
  /** Limits retries. True, the default for POST, if a repeat could take effect twice; false if it changes nothing. */
  readonly once?: boolean;
  readonly impersonate?: Impersonation;
  readonly signal?: AbortSignal;
  readonly timeoutMs?: number;
  /**
   * For a watch that the caller will resume. When the server has asked clients to reconnect, the response may end
   * early, without an error.
   */
  readonly isResumable?: boolean;
  readonly beforeSend?: () => void;
  /** Called with the headers of each response, whatever its status. */
  readonly onHeaders?: (headers: IncomingHttpHeaders) => void;
}

export interface ApiOptions {
  readonly userAgent?: string;
  /** Called for each attempt. `code` is the HTTP status, or `<error>` if no answer came. */
  readonly onResponse?: (labels: { code: string; method: string; host: string }) => void;
  /** Called once for each API version that the server says is deprecated, with the server's words. */
  readonly onDeprecation?: (message: string) => void;
}

/** What a client sends its requests to. */
export type ApiServer = Pick<Api, "json" | "read" | "stream" | "reconnect" | "close" | "isClosed">;

const defaultTimeoutMs = 60_000;
const maxRetryAfters = 10;
const maxNetworkRetries = 2;
const maxRedirects = 10;
const maxConcurrentRequests = 64;

/** Under test, shared objects are frozen so that a reader who changes one fails at once. */
export const freezeInTests: <T>(value: T) => T = process.env.NODE_ENV === "test" ? deepFreeze : (value) => value;

/** HTTP requests to the API server: credentials, deadlines, bounded concurrency and the retries that are safe. */
export class Api {
  isClosed = false;
  readonly #access: ClusterAccess;
  readonly #options: ApiOptions;
  readonly #prefix: string;
  readonly #transport: Transport;
  readonly #requestLimit = new Semaphore(maxConcurrentRequests);
  readonly #deprecations = new Set<string>();

  constructor(access: ClusterAccess, options: ApiOptions = {}) {
    this.#access = access;
    this.#options = options;
    this.#prefix = access.server.pathname.replace(/\/$/, "");
    this.#transport = new Transport(access);
  }

  /** Sends a request and parses the answer losslessly. Throws `ApiError` unless the status is 2xx. */
  async json(request: ApiRequest): Promise<Json> {
    const text = await this.read(request, readText);
    try {
      return parseJson(text);
    } catch {
      // The parser's message would quote the answer.
      throw new NetworkError(`${request.action}: ${this.#access.server.origin} did not answer with JSON`, {
        sent: true,
      });
    }
  }

  /** As `stream`, for an answer that ends: only so many of these are open at once. */
  async read<T>(request: ApiRequest, read: (body: AsyncIterable<Buffer>) => Promise<T>): Promise<T> {
    if (!this.#requestLimit.tryAcquire()) await this.#waitForRequestLimit(request);
    try {
      return await this.stream(request, read);
    } finally {
      this.#requestLimit.release();
    }
  }

  /** Sends a request and hands the body of a 2xx answer to `read`. The deadline covers `read`. */
  async stream<T>(request: ApiRequest, read: (body: AsyncIterable<Buffer>) => Promise<T>): Promise<T> {
    const { action, once = request.method === "POST", timeoutMs = defaultTimeoutMs } = request;
    const { credentials } = this.#access;
    const tries = { throttled: 0, network: 0, unauthorized: 0, redirected: 0 };
    const payload = request.body === undefined ? undefined : Buffer.from(stringifyJson(request.body));
    let path = this.#prefix + pathOf(request);
    for (;;) {
      const credential = await (request.signal
        ? orAbort(credentials.current(), request.signal)
        : credentials.current());
      const deadline = new Deadline(request.signal, timeoutMs, () => {
        return new NetworkError(`${action}: no answer within ${timeoutMs / 1000} s`, { sent: true });
      });
      let delayMs = 0;
      let response: HttpResponse | undefined;
      try {
        response = await this.#transport.send(
          {
            method: request.method,
            path,
            headers: this.#headersOf(request, credential.authorization, payload),
            body: payload,
            deadline,
            isResumable: request.isResumable,
            beforeSend: request.beforeSend,
          },
          credential,
        );
        const { status, headers, body } = response;
        this.#reportResponse(request, String(status));
        request.onHeaders?.(headers);
        if (headers.warning !== undefined) this.#reportDeprecations(headers.warning);
        if (status >= 200 && status < 300) return await read(body);

        const apiError = await readApiError(body, action, status);
        if (status < 400 && headers.location !== undefined) {
          path = this.#redirect(request, response, tries.redirected++);
          continue;
        }
        const retryAfter = Number.parseInt(headers["retry-after"] ?? "", 10);
        // The server says this before any handler runs, and also for a custom kind whose CRD has just changed.
        const isShuttingDown = status === 503 && apiError.message.endsWith(": apiserver is shutting down");
        const mayRepeat = status === 429 || isShuttingDown || (status >= 500 && !once);
        if (status === 401 && tries.unauthorized++ === 0) credentials.rejected(credential);
        else if (mayRepeat && retryAfter >= 0 && tries.throttled++ < maxRetryAfters) delayMs = retryAfter * 1000;
        else throw apiError;
      } catch (error) {
        if (response !== undefined || !(error instanceof NetworkError)) throw error;
        this.#reportResponse(request, "<error>");
        const mayRepeat = !deadline.aborted && (!error.sent || request.method === "GET" || request.once === false);
        if (!mayRepeat || tries.network >= maxNetworkRetries) throw error;
        delayMs = 200 * tries.network++;
      } finally {
        deadline.end();
      }
      // Capped, so that one Retry-After header cannot block a caller for days.
      if (delayMs > 0) await pause(Math.min(delayMs, 60_000), request.signal);
    }
  }

  /** Makes later requests use new connections, for a caller that suspects a dead connection. */
  reconnect(): void {
    this.#transport.reconnect();
  }

  close(): void {
    this.isClosed = true;
    this.#transport.close();
  }

  async #waitForRequestLimit({ action, signal, timeoutMs = defaultTimeoutMs }: ApiRequest): Promise<void> {
    const timedOut = (): Error => new NetworkError(`${action}: too many requests are waiting`, { sent: false });
    const queued = new Deadline(signal, timeoutMs, timedOut);
    await this.#requestLimit.acquire(queued.signal).finally(() => queued.end());
  }

  #reportResponse({ method }: ApiRequest, code: string): void {
    this.#options.onResponse?.({ code, method, host: this.#access.server.host });
  }

  #reportDeprecations(warning: string): void {
    for (const message of deprecationsIn(warning)) {
      if (!this.#deprecations.has(message)) this.#options.onDeprecation?.(message);
      this.#deprecations.add(message);
    }
  }

  /**
   * The path to ask next. Only the same request under another prefix of the same server is followed: credentials must not
   * go elsewhere, a dry run must stay one, and a sign-in page must not be taken for the object.
   */
  #redirect(request: ApiRequest, { status, headers }: HttpResponse, earlier: number): string {
    const { server } = this.#access;
    const { location = "" } = headers;
    const next = URL.canParse(location, server.href) ? new URL(location, server) : undefined;
    const path = next?.origin === server.origin ? next.pathname + next.search : "";
    const keepsMethod = request.method === "GET" || status === 307 || status === 308;
    if (keepsMethod && path.endsWith(pathOf(request)) && earlier < maxRedirects) return path;
    const advice = `the server redirects to ${next?.origin ?? "no valid URL"}; check its address and your credentials`;
    throw new ApiError(request.action, status, advice);
  }

  #headersOf(request: ApiRequest, authorization: string | undefined, body: Buffer | undefined): OutgoingHttpHeaders {
    const headers: OutgoingHttpHeaders = {
      accept: request.accept ?? "application/json",
      "user-agent": this.#options.userAgent ?? "keelson",
    };
    if (authorization !== undefined) headers.authorization = authorization;
    if (body !== undefined) {
      headers["content-type"] = request.contentType ?? "application/json";
      // Over HTTP/1.1 Node states no length for a DELETE, whose dry run and preconditions would then be ignored.
      headers["content-length"] = body.length;
    }
    return Object.assign(headers, impersonationHeaders(request.impersonate ?? this.#access.impersonate));
  }
}

function pathOf({ path, query = {} }: ApiRequest): string {
  let search = "";
  for (const [name, value = ""] of Object.entries(query)) {
    if (value !== "") search += `${search === "" ? "?" : "&"}${name}=${encodeURIComponent(value)}`;
  }
  return path + search;
}

/** Reads the body of an error response. */
export async function readApiError(body: AsyncIterable<Buffer>, action: string, code: number): Promise<ApiError> {
  return new ApiError(action, code, statusOf(await readText(body)));
}

function statusOf(text: string): Json {
  try {
    return parseJson(text);
  } catch {
    return headBytes(text.trim(), 200);
  }
}
