/** Whether an operator runs that keeps an object's status current. */
import type { Client } from "../../../kube/client/client.ts";
import type { Query } from "../../../kube/client/paths.ts";
import { Deployment } from "../../../kube/objects/kinds.ts";
import { type DetailContext, readable } from "../../../runtime/status/detail.ts";
import { type Install, installsIn, serves } from "../../doctor/checks/install.ts";
import type { ModuleName } from "../../run/options.ts";
import type { Unattended } from "../api/snapshot.ts";

interface Served {
  readonly module: ModuleName;
  readonly namespace?: string;
}

/** The Deployments that the chart makes, unless `nameOverride` or an alias renames it. */
const chartDeployments = { labelSelector: { matchLabels: { "app.kubernetes.io/name": "keelson" } } };

/** Adds to a page's content that no operator keeps it current. Nothing is added if the user may not see the installs. */
export async function withAttendance<T extends object>(
  { client, watch }: DetailContext,
  served: Served,
  reading: Promise<T>,
): Promise<T | (T & Unattended)> {
  const [content, listed] = await Promise.all([reading, readable(installsServing(client, served))]);
  if (listed.is !== "read") return content;
  const installs = listed.value;
  watch({ ...Deployment, ...chartDeployments });
  for (const { namespace, deployment } of installs) watch({ ...Deployment, namespace, name: deployment.metadata.name });
  if (installs.some(({ deployment }) => deployment.status?.availableReplicas)) return content;
  const [install] = installs;
  const unattended = install
    ? `Deployment ${install.key} has no ready pod`
    : `No install with the ${served.module} module was found for this object`;
  return { ...content, unattended };
}

/** A page reads often, so it lists every Deployment only if no install with the chart's label serves its object. */
async function installsServing(client: Client, { module, namespace }: Served): Promise<Install[]> {
  const list = async (query: Query): Promise<Install[]> =>
    installsIn(await client.list(Deployment, query)).filter(
      (one) => one.problem !== undefined || serves(one, module, namespace),
    );
  const labelled = await list(chartDeployments);
  return labelled.length > 0 ? labelled : list({});
}
