/** Runs a command by which a person steps into a migration. The history names that person. */

import type { Client } from "../../../kube/client/client.ts";
import { retryingConflicts } from "../../../kube/client/conflicts.ts";
import { whoAmI } from "../../../kube/rbac/access-review.ts";
import { approve } from "./approve.ts";
import { cancel } from "./cancel.ts";
import { observeTarget, type Target } from "./inspect.ts";
import type { InterventionResult } from "./intervention.ts";
import { release } from "./release.ts";
import { retry } from "./retry.ts";

const interventions = { retry, cancel, approve, release };
export type Intervention = keyof typeof interventions;

/** The operator writes the same objects, so after a conflict the command reads and decides again. */
export async function intervene(client: Client, target: Target, name: Intervention): Promise<InterventionResult> {
  const user = await whoAmI(client);
  return retryingConflicts(6, async () =>
    interventions[name](client, await observeTarget(client, target), { user, nowMs: Date.now() }),
  );
}
