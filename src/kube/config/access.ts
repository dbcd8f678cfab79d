import { readFile } from "node:fs/promises";

export interface Credential {
  /** The value of the `Authorization` header. */
  readonly authorization?: string;
  readonly cert?: string;
  readonly key?: string;
}

export interface Credentials {
  current(): Promise<Credential>;
  /** The server refused `credential`: do not serve it from a cache again. */
  rejected(credential: Credential): void;
}

export interface Impersonation {
  readonly user: string;
  readonly uid?: string;
  readonly groups?: readonly string[];
  readonly extra?: Readonly<Record<string, readonly string[]>>;
}

/** An API server's address, its certificate authority, and the identity to use with it. */
export interface ClusterAccess {
  readonly server: URL;
  /** PEM. Absent means the system's roots. */
  readonly ca?: string;
  /** Where `ca` came from. It is read again for each connection, since authorities are rotated too. */
  readonly caFile?: string;
  readonly serverName?: string;
  readonly insecure?: boolean;
  readonly proxy?: URL;
  readonly credentials: Credentials;
  readonly impersonate?: Impersonation;
  /** The context's namespace, or the pod's. */
  readonly namespace?: string;
  /** These are a pod's own credentials. */
  readonly inCluster?: boolean;
}

/** Keeps what `load` returns until it expires or is rejected. Concurrent callers share one load. */
export function cachedCredentials(load: () => Promise<{ credential: Credential; expiresAtMs: number }>): Credentials {
  let cached: { credential: Credential; expiresAtMs: number } | undefined;
  let loading: Promise<Credential> | undefined;
  return {
    current(): Promise<Credential> {
      if (cached !== undefined && Date.now() < cached.expiresAtMs) return Promise.resolve(cached.credential);
      loading ??= load()
        .then((loaded) => {
          cached = loaded;
          return loaded.credential;
        })
        .finally(() => {
          loading = undefined;
        });
      return loading;
    },
    rejected(credential: Credential): void {
      if (cached?.credential === credential) cached = undefined;
    },
  };
}

/** For credentials that live in files, which others rotate. A failed read keeps the last good value, or `initial`. */
export function rereadCredentials(read: () => Promise<Credential>, initial?: Credential): Credentials {
  let last = initial;
  return cachedCredentials(async () => {
    last = await read().catch((error: unknown) => {
      if (last === undefined) throw error;
      return last;
    });
    return { credential: last, expiresAtMs: Date.now() + 60_000 };
  });
}

export async function bearerFromFile(path: string): Promise<string> {
  const token = (await readFile(path, "utf8")).trim();
  if (token === "") throw new Error(`the token file ${path} is empty`);
  return `Bearer ${token}`;
}
