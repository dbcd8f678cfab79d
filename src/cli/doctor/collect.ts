import type { Client } from "../../kube/client/client.ts";
import type { ClusterChoice } from "../../kube/config/locate.ts";
import { hasCode } from "../../kube/errors.ts";
import { Deployment } from "../../kube/objects/kinds.ts";
import { type Colour, paint } from "../common/colour.ts";
import { connected } from "../common/connected.ts";
import { type Format, printData } from "../common/print.ts";
import { survey } from "../status/collect.ts";
import { checkCrds } from "./checks/crds.ts";
import { asFinding, type Finding, fail, skip } from "./checks/finding.ts";
import { type Install, installIn } from "./checks/install.ts";
import { checkLeaders, checkPods, leadersElsewhere } from "./checks/pods.ts";
import { checkAccountPolicies, checkRights } from "./checks/rbac.ts";
import { checkCoverage, checkUpstream } from "./checks/upstream.ts";
import { checkVersions, serverVersion } from "./checks/versions.ts";
import { checkWebhooks } from "./checks/webhooks.ts";

interface Flags extends ClusterChoice {
  readonly namespace?: string;
  readonly output?: Format;
}

type Check = Finding & { readonly check: string };

const colours: Readonly<Record<string, Colour>> = { ok: "green", warn: "yellow", fail: "red" };

export async function doctor(flags: Flags): Promise<void> {
  const checks = await connected(flags, (client, namespace) => examine(client, flags.namespace, namespace));
  if (checks.some(({ result }) => result === "fail")) process.exitCode = 1;
  if (flags.output) return printData(checks, flags.output);
  for (const { result, check, message, fix } of checks) {
    const line = `${paint(result.padEnd(4), colours[result])}  ${check.padEnd(8)}  ${paint(message.replaceAll("\n", " "))}`;
    process.stdout.write(`${line}\n${fix === undefined ? "" : `${" ".repeat(16)}Do: ${paint(fix)}\n`}`);
  }
}

async function examine(client: Client, only: string | undefined, fallback: string): Promise<Check[]> {
  const server = await serverVersion(client);
  const { deployments, limit } = await deploymentsIn(client, fallback);
  const namespace = only ?? limit;
  const installs = deployments
    .filter(({ metadata }) => namespace === undefined || metadata.namespace === namespace)
    .flatMap((deployment) => installIn(deployment) ?? []);
  const each = (check: (client: Client, install: Install) => Promise<Finding[]>): Promise<Finding[]>[] =>
    installs.map((install) => check(client, install));
  const narrowed = limit === undefined ? [] : [skip(`you may list Deployments only in namespace ${limit}`)];

  const checks: Record<string, (Finding[] | Promise<Finding[]>)[]> = {
    version: [checkVersions(server, installs)],
    crds: [checkCrds(client, installs)],
    rights: each(checkRights),
    policy: [checkAccountPolicies(client, installs)],
    operator: installs.length > 0 ? each(checkPods) : [checkElsewhere(client, namespace)],
    leader: each(checkLeaders),
    webhook: [checkWebhooks(client, installs, namespace === undefined)],
    upstream: [checkUpstream(deployments, installs), narrowed],
    objects:
      namespace === undefined && installs.length > 0
        ? [survey(client, undefined).then((found) => checkCoverage(found, installs))]
        : [],
  };
  const all = Object.entries(checks).flatMap(([check, parts]) =>
    parts.map(async (part) => (await Promise.resolve(part).catch(asFinding)).map((finding) => ({ check, ...finding }))),
  );
  return (await Promise.all(all)).flat();
}

/** Those of the whole cluster, or else those of one namespace, which is then the `limit`. */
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

async function checkElsewhere(client: Client, namespace: string | undefined): Promise<Finding[]> {
  const leaders = await leadersElsewhere(client, namespace).catch(asFinding);
  if (leaders.some(({ result }) => result === "ok")) return leaders;
  const where = namespace === undefined ? "the cluster" : `namespace ${namespace}`;
  const fix = "Install the keelson chart. An operator outside the cluster shows only if it has --leader-elect";
  return [fail(`no Deployment in ${where} runs Keelson`, fix), ...leaders];
}
