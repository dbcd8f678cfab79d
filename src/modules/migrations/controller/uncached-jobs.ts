import type { Client } from "../../../kube/client/client.ts";
import { Job } from "../../../kube/objects/kinds.ts";
import type { Cache } from "../../../runtime/controller/cache.ts";
import { adoptJobs } from "../act/adopt.ts";
import { idKey, jobOrigin } from "../api/identity.ts";
import { liveJobsOf } from "../observe/read.ts";
import { MigrationJobs } from "../observe/watched.ts";

interface Known {
  readonly id: string;
  /** Absent until the request that creates it has been answered. */
  readonly uid: string | undefined;
}

/**
 * Tracks the Jobs that the cache may not have yet: those that this process is creating, and those that existed when it
 * first looked at their namespace as the leader. Listing Jobs by identity makes the server read the whole namespace,
 * so that is done only if these, or the cache, show a possible twin.
 */
export class UncachedJobs {
  readonly #byNamespace = new Map<string | undefined, Map<string, Known>>();
  /** By name, the identities of those that it found without their identity's label. */
  readonly #unlabelled = new Map<string | undefined, Map<string, string>>();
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
      if (uid !== undefined && cache.get(MigrationJobs, { namespace, name })?.metadata.uid === uid) known.delete(name);
    return [...known].filter(([, { id }]) => ids.includes(id)).map(([name]) => name);
  }

  /** The Jobs of these identities, from the server. Call it after `catchUp`. */
  async readLive(namespace: string | undefined, ids: readonly string[], client: Client): Promise<Job[]> {
    const unlabelled = this.#unlabelled.get(namespace) ?? new Map<string, string>();
    const jobs = await liveJobsOf(client, namespace, ids);
    for (const [name, id] of unlabelled) {
      if (!ids.includes(id) || jobs.some(({ metadata }) => metadata.name === name)) continue;
      const job = await client.get(Job, { namespace, name });
      if (job !== undefined && jobOrigin(job).identity.id === id) jobs.push(job);
      else unlabelled.delete(name);
    }
    return jobs;
  }

  /** Resolves once the Jobs that an earlier leader, release or operator made in this namespace have been noted. */
  async catchUp(namespace: string | undefined, client: Client): Promise<void> {
    const listed = this.#firstLists.get(namespace) ?? this.#list(namespace, client);
    this.#firstLists.set(namespace, listed);
    await listed.catch((error: unknown) => {
      if (this.#firstLists.get(namespace) === listed) this.#firstLists.delete(namespace);
      throw error;
    });
  }

  async #list(namespace: string | undefined, client: Client): Promise<void> {
    // In this order, a Job that is given our label meanwhile is in at least one list.
    const jobs = [
      ...(await adoptJobs(client, namespace)),
      ...(await client.list(MigrationJobs, { ...MigrationJobs, namespace })),
    ];
    for (const job of jobs) this.note(job);
    const unlabelled = jobs.filter(({ metadata }) => metadata.labels?.[idKey] === undefined);
    this.#unlabelled.set(namespace, new Map(unlabelled.map((job) => [job.metadata.name, jobOrigin(job).identity.id])));
  }
}
