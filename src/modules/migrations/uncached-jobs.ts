import type { Client } from "../../kube/client.ts";
import type { Job } from "../../kube/kinds.ts";
import type { Cache } from "../../runtime/cache.ts";
import { jobOrigin } from "./identity.ts";
import { OurJobs } from "./watched.ts";

interface Known {
  readonly id: string;
  /** Absent until the request that creates it has been answered. */
  readonly uid: string | undefined;
}

/**
 * The Jobs that the cache may not have yet: those that this process is creating, and those that existed when it first
 * looked at their namespace as the leader. Listing Jobs by identity has the server read all of the namespace's, so that is
 * done only where these, or the cache, show that there may be one.
 */
export class UncachedJobs {
  readonly #byNamespace = new Map<string | undefined, Map<string, Known>>();
  readonly #firstLists = new Map<string | undefined, Promise<void>>();

  /** Call it before a Job is created, and again with the server's answer. */
  note(job: Job): void {
    const { namespace, name, uid } = job.metadata;
    const known = this.#byNamespace.get(namespace) ?? new Map<string, Known>();
    this.#byNamespace.set(namespace, known.set(name, { id: jobOrigin(job).identity.id, uid }));
  }

  /** The names of those with one of these identities. The answer, with the cache, holds until the next `await`. */
  namesOf(namespace: string | undefined, ids: readonly string[], cache: Cache): string[] {
    const known = this.#byNamespace.get(namespace) ?? new Map<string, Known>();
    for (const [name, { uid }] of known)
      if (uid !== undefined && cache.get(OurJobs, { namespace, name })?.metadata.uid === uid) known.delete(name);
    return [...known].filter(([, { id }]) => ids.includes(id)).map(([name]) => name);
  }

  /** Resolves once the Jobs that an earlier leader made in this namespace have been noted. */
  async catchUp(namespace: string | undefined, client: Client): Promise<void> {
    const listed =
      this.#firstLists.get(namespace) ??
      client.list(OurJobs, { ...OurJobs, namespace }).then((jobs) => {
        for (const job of jobs) this.note(job);
      });
    this.#firstLists.set(namespace, listed);
    await listed.catch((error: unknown) => {
      if (this.#firstLists.get(namespace) === listed) this.#firstLists.delete(namespace);
      throw error;
    });
  }
}
