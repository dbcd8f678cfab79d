/** Chooses a turn's work, and turns its failure into something that the status can say. */
import { messageOf } from "../../formats/text.ts";
import { hasCode } from "../../kube/errors.ts";
import { advance } from "./advance.ts";
import { sizeOf } from "./change.ts";
import { Halt } from "./halt.ts";
import { pin, pinnedTemplateOf } from "./pin.ts";
import type { Revision } from "./queue.ts";
import { reshape } from "./reshape.ts";
import { blankStatus } from "./revisions.ts";
import type { Result, Turn } from "./turn.ts";
import { liveTemplateOf } from "./workload.ts";
import { scaleToZero } from "./zero.ts";

/** These can stop a revision before it reaches the planner. */
const inputHalts = ["SecretNotFound", "InvalidPassword", "InvalidSpec", "ObjectRejected", "ConfigRejected"];

export function takeStep(
  turn: Turn,
  password: string | undefined | Halt,
  applied: Revision | undefined,
): Promise<Result> {
  return step(turn, password, applied).catch((error: unknown) => failed(turn, error));
}

async function step(turn: Turn, password: string | undefined | Halt, applied: Revision | undefined): Promise<Result> {
  if (turn.spec.primaries === 0) return scaleToZero(turn);
  if (password instanceof Halt) throw password;
  const template = pinnedTemplateOf(turn.active);
  return template === undefined ? pin(turn, applied) : advance(turn, { template, password });
}

async function failed(turn: Turn, error: unknown): Promise<Result> {
  const { active, context } = turn;
  if (hasCode(error, 409) || context.signal.aborted || error instanceof TypeError) throw error;
  const { status = "", substatus = blankStatus.substatus } = active.status ?? {};
  const words = {
    is: "waiting",
    status: status === "Error" ? "Configuring" : status,
    substatus: substatus.status,
    partition: substatus.upgradingPartition,
  } as const;
  // An apply with a field that the kind does not have is answered with 500.
  const isRejected =
    hasCode(error, 400, 403, 422) || (hasCode(error, 500) && messageOf(error).includes("typed patch object"));
  const halt = isRejected ? new Halt("ObjectRejected", messageOf(error)) : error;
  if (halt instanceof Halt && halt.reason !== "EarlierObject")
    return { ...words, halt, isRepairing: inputHalts.includes(halt.reason) && (await repairMeanwhile(turn)) };
  // A server that goes away in the middle of a step is no more than a reason to look again.
  return { ...words, reason: error instanceof Halt ? error.reason : "StepFailed", message: messageOf(error) };
}

/** A bad edit or a missing Secret must not keep a lost pod from rejoining. Resolves to whether there is more to do. */
async function repairMeanwhile(turn: Turn): Promise<boolean> {
  const spec = turn.isApplied ? turn.spec : turn.before;
  const { statefulSet } = turn.sight;
  if (spec === undefined || statefulSet?.spec.replicas !== sizeOf(spec)) return false;
  // A step that fails is taken again, and the halt is what the status has to say.
  const repairing = reshape({ ...turn, spec, before: undefined, isApplied: true }, liveTemplateOf(statefulSet));
  return (await repairing.catch(() => undefined))?.is !== "done";
}
