import type { Client } from "../../../kube/client/client.ts";
import { ignoring } from "../../../kube/errors.ts";
import { Event, type Job, type Pod } from "../../../kube/objects/kinds.ts";
import { newestFirst, type StartEvent, startReasons } from "../job/progress.ts";

/** Both are well within the minute that a Job has to start. No decision depends on its Events before that. */
const youngJobMs = 30_000;
const sharedMs = 10_000;

type ByUid = ReadonlyMap<string | undefined, StartEvent>;

/**
 * The Events that say why a Job has no pod, or why its pod is pending. The server reads all of a namespace's Events to
 * answer any list of them, and Jobs tend to be stuck together, so one list serves them all for a while.
 */
export class StartEvents {
  readonly #lists = new Map<string, { readonly untilMs: number; readonly events: Promise<ByUid> }>();

  async latest(job: Job, pods: readonly Pod[] | undefined, client: Client): Promise<StartEvent | undefined> {
    const nowMs = Date.now();
    if (nowMs - Date.parse(job.metadata.creationTimestamp) < youngJobMs) return undefined;
    const pending = newestFirst(pods ?? []).find(({ status }) => status?.phase === "Pending");
    if (job.status?.conditions?.length || (job.status?.active && pending === undefined)) return undefined;

    for (const [key, { untilMs }] of this.#lists) if (untilMs <= nowMs) this.#lists.delete(key);
    const { namespace, uid } = (pending ?? job).metadata;
    const kind = pending === undefined ? "Job" : "Pod";
    const key = `${namespace} ${kind}`;
    const list = this.#lists.get(key) ?? { untilMs: nowMs + sharedMs, events: latestOfEach(client, namespace, kind) };
    this.#lists.set(key, list);
    return (await list.events).get(uid);
  }
}

async function latestOfEach(client: Client, namespace: string | undefined, kind: string): Promise<ByUid> {
  const query = { namespace, fieldSelector: `involvedObject.kind=${kind}` };
  const events = (await client.list(Event, query).catch(ignoring(403))) ?? [];
  const timeOf = ({ lastTimestamp, metadata }: Event): string => lastTimestamp ?? metadata.creationTimestamp;
  return new Map(
    events
      .filter(({ reason = "" }) => startReasons.includes(reason))
      .toSorted((left, right) => timeOf(left).localeCompare(timeOf(right)))
      .map(({ involvedObject, reason = "", message = "" }) => [
        involvedObject.uid,
        { reason, message: message.replace(/^\(combined from similar events\): /, "") },
      ]),
  );
}
