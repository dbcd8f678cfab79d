import { applyCrds } from "../../modules/crds/commands.ts";
import { connected } from "../common/connected.ts";
import { inputReader } from "./input/read.ts";
import { type ReleaseFlags, releaseChoiceOf, type WriteFlags, writeOptionsOf } from "./options.ts";
import { printOutcome } from "./report.ts";

type Flags = WriteFlags & ReleaseFlags & { forceConflicts?: boolean; timeout: number };

export async function apply(inputs: string[], flags: Flags): Promise<void> {
  const options = {
    ...writeOptionsOf(flags),
    forcesConflicts: flags.forceConflicts === true,
    timeoutMs: flags.timeout,
  };
  const outcome = await connected(flags, (client, namespace) =>
    applyCrds(client, inputReader(inputs), { ...options, choice: releaseChoiceOf(flags, namespace) }),
  );
  printOutcome(outcome, flags);
}
