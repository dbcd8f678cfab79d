/** Finds Keelson's installs and runs every check. To add a check, put it in `checks/` and list it here. */
import type { Client } from "../../kube/client/client.ts";
import { hasCode } from "../../kube/errors.ts";
import { Deployment } from "../../kube/objects/kinds.ts";
import { collectObjects } from "../status/collect.ts";
import { checkAccountPolicies } from "./checks/account-policy.ts";
import { checkCoverage } from "./checks/coverage.ts";
import { checkCrds } from "./checks/crds.ts";
import { errorAsFinding, type Finding, fail, skip } from "./checks/finding.ts";
import { type Install, installsIn } from "./checks/install.ts";
import { checkLeaders, findExternalLeaders } from "./checks/leaders.ts";
import { checkPods } from "./checks/pods.ts";
import { checkRbac } from "./checks/rbac.ts";
import { checkUpstream } from "./checks/upstream.ts";
import { checkVersions, serverVersion } from "./checks/versions.ts";
import { checkWebhooks } from "./checks/webhooks.ts";

export type CheckResult = Finding & { readonly check: string };

/** `only` limits the installs that are checked. `fallback` is used if the user may not list Deployments everywhere. */
export async function collectFindings(
  client: Client,
  only: string | undefined,
  fallback: string,
): Promise<CheckResult[]> {
  const server = await serverVersion(client);
  const { deployments, limit } = await deploymentsIn(client, fallback);
  const namespace = only ?? limit;
  const installs = installsIn(
    deployments.filter(({ metadata }) => namespace === undefined || metadata.namespace === namespace),
  );
  const each = (check: (client: Client, install: Install) => Promise<Finding[]>): Promise<Finding[]>[] =>
    installs.map((install) => check(client, install));
  const narrowed = limit === undefined ? [] : [skip(`you may list Deployments only in namespace ${limit}`)];

  const checks: Record<string, (Finding[] | Promise<Finding[]>)[]> = {
    version: [checkVersions(server, installs)],
    crds: [checkCrds(client, installs)],
    rights: each(checkRbac),
    policy: [checkAccountPolicies(client, installs)],
    operator: installs.length > 0 ? each(checkPods) : [checkExternalOperators(client, namespace)],
    leader: each(checkLeaders),
    webhook: [checkWebhooks(client, installs, namespace === undefined)],
    upstream: [checkUpstream(deployments, installs), narrowed],
    objects:
      namespace === undefined && installs.length > 0
        ? [collectObjects(client, undefined).then((found) => checkCoverage(found, installs))]
        : [],
  };
  const all = Object.entries(checks).flatMap(([check, parts]) =>
    parts.map(async (part) =>
      (await Promise.resolve(part).catch(errorAsFinding)).map((finding) => ({ check, ...finding })),
    ),
  );
  return (await Promise.all(all)).flat();
}

/** The cluster's Deployments, or if those are forbidden, the Deployments of `namespace`, which is then the `limit`. */
async function deploymentsIn(
  client: Client,
  namespace: string,
): Promise<{ deployments: Deployment[]; limit?: string }> {
  try {
    return { deployments: await client.list(Deployment) };
  } catch (error) {
    if (!hasCode(error, 403)) throw error;
    return { deployments: await client.list(Deployment, { namespace }), limit: namespace };
  }
}

async function checkExternalOperators(client: Client, namespace: string | undefined): Promise<Finding[]> {
  const leaders = await findExternalLeaders(client, namespace).catch(errorAsFinding);
  if (leaders.some(({ result }) => result === "ok")) return leaders;
  const where = namespace === undefined ? "the cluster" : `namespace ${namespace}`;
  const fix = "Install the keelson chart. An operator outside the cluster shows only if it has --leader-elect";
  return [fail(`no Deployment in ${where} runs Keelson`, fix), ...leaders];
}
