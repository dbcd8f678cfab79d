/** A revision's pod template is chosen once and stored on it, so that no later release of Keelson renders it anew. */
import type { JsonObject } from "../../formats/json.ts";
import { adoptedRecord } from "./adoption.ts";
import { Halt } from "./halt.ts";
import { affectsPods, podTemplateOf } from "./objects/pod-template.ts";
import type { Revision } from "./queue.ts";
import { isCaughtUp, type Progress, type Turn } from "./turn.ts";
import { rendered } from "./workload.ts";

export type Pinned = { readonly version: number; readonly podTemplate: JsonObject };

export function pinFor({ redkey, spec, site }: Turn): Pinned {
  return { version: 1, podTemplate: rendered(() => podTemplateOf(redkey.metadata.name, spec, site)) };
}

export function pinnedTemplateOf({ status }: Revision): JsonObject | undefined {
  const { pinned } = status ?? {};
  if (pinned === undefined || pinned.version === 1) return pinned?.podTemplate as JsonObject | undefined;
  throw new Halt(
    "UnknownFormat",
    `the pinned template is in format ${pinned.version}, which this Keelson does not know`,
  );
}

export function pin(turn: Turn, applied: Revision | undefined): Progress {
  const { spec, before, active, sight } = turn;
  const { status = "", substatus } = active.status ?? {};
  const words = {
    status: (status === "Error" ? "" : status) || (before ? "" : "Initializing"),
    substatus: substatus?.status ?? "",
  };
  const inherited = before !== undefined && !affectsPods(before, spec) ? applied?.status?.pinned : undefined;
  if (inherited !== undefined) return { is: "acted", ...words, record: { pinned: inherited } };
  if (sight.statefulSet !== undefined && !isCaughtUp(sight.statefulSet))
    return { is: "waiting", ...words, reason: "WaitingForPods" };
  return { is: "acted", ...words, record: adoptedRecord(turn) ?? { pinned: pinFor(turn) } };
}
