/** Whether an operator runs that keeps an object's status current. */
import { Deployment } from "../../../kube/objects/kinds.ts";
import { type DetailContext, readable } from "../../../runtime/status/detail.ts";
import { chartDeployments, listInstalls, serves } from "../../doctor/checks/install.ts";
import type { ModuleName } from "../../run/options.ts";
import type { Unattended } from "../api/snapshot.ts";

/** Adds to a page's content that no operator keeps it current. Nothing is added if the user may not see the installs. */
export async function withAttendance<T extends object>(
  { client, watch }: DetailContext,
  served: { readonly module: ModuleName; readonly namespace?: string },
  reading: Promise<T>,
): Promise<T | (T & Unattended)> {
  const [content, listed] = await Promise.all([reading, readable(listInstalls(client))]);
  if (listed.is !== "read") return content;
  watch({ ...Deployment, ...chartDeployments });
  const installs = listed.value.filter(
    (one) => one.problem !== undefined || serves(one, served.module, served.namespace),
  );
  if (installs.some(({ deployment }) => deployment.status?.availableReplicas)) return content;
  const [install] = installs;
  const unattended = install
    ? `Deployment ${install.key} has no ready pod`
    : `No install with the ${served.module} module was found for this object`;
  return { ...content, unattended };
}
