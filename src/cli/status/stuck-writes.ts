import type { Client } from "../../kube/client/client.ts";
import { ignoring } from "../../kube/errors.ts";
import { Event } from "../../kube/objects/kinds.ts";
import { stuckByEvents, withStuckWrites, writeReasons } from "../../runtime/write-loops/stuck-writes.ts";
import { type Survey, survey } from "./collect.ts";

/** A survey in which an object whose writes loop or are refused is stuck, though its status may be unable to say so. */
export async function surveyWithWrites(client: Client, namespace: string | undefined): Promise<Survey> {
  const found = await survey(client, namespace);
  // The Events of objects that belong to no namespace are in `default`.
  const namespaces = namespace === undefined ? [undefined] : found.objects.map((one) => one.namespace ?? "default");
  const lists = [...new Set(namespaces)].flatMap((where) =>
    writeReasons.map((reason) =>
      client.list(Event, { namespace: where, fieldSelector: `reason=${reason}` }).catch(ignoring(403)),
    ),
  );
  const events = (await Promise.all(lists)).flatMap((list) => list ?? []);
  const stuck = stuckByEvents(events, Date.now());
  return { ...found, objects: found.objects.map((one) => ({ ...one, ...withStuckWrites(one, stuck(one)) })) };
}
