import { messageOf } from "../../../formats/text.ts";
import type { Client } from "../../../kube/client/client.ts";
import { gateClusterRules } from "../../../modules/migrations/commands.ts";
import { injectRules } from "../../../modules/patches/commands.ts";
import { requiredRules } from "../../../runtime/manager/required-rules.ts";
import { callerAuthRules, describeMissingRules, type ScopedRules, selfIssuedRules } from "../../../runtime/rbac.ts";
import { recordRules } from "../../../runtime/target-writes/revert-records.ts";
import { loadModules, type RunFlags, servesSecureMetrics, webhooksOf } from "../../run/options.ts";
import { type Finding, fail, ok } from "./finding.ts";
import type { Install } from "./install.ts";

/** Checks the RBAC rules that the operator requires at start-up, and those of the features that its flags turn on. */
export async function checkRbac(client: Client, install: Install): Promise<Finding[]> {
  const { flags, key, namespace, deployment } = install;
  if (flags === undefined) return [];
  const required = await rulesFor(install, flags).catch(messageOf);
  if (typeof required === "string") return [fail(`${key} cannot start: ${required}`, "Correct its arguments")];
  const account = { namespace, name: deployment.spec.template.spec.serviceAccountName || "default" };
  const missing = await describeMissingRules(client, required, account);
  const who = `ServiceAccount ${namespace}/${account.name}`;
  if (missing.length === 0) return [ok(`${who} has all that it needs`)];
  return [fail(`${who} may not ${missing.join("; ")}`, "Grant that; the chart does, unless rbac.create is false")];
}

async function rulesFor({ scope, namespace: home }: Install, flags: RunFlags): Promise<ScopedRules[]> {
  const { namespace = home, leaderElect, webhookCertSecret: secret } = flags;
  const configurations = flags.webhookConfigurations ?? [];
  const modules = await loadModules(flags);
  const runs = (module: string): boolean => modules.some(({ name }) => name === module);
  const servesViews = runs("pipelines") && flags.viewBindAddress !== "off" && webhooksOf(flags) !== undefined;
  return [
    { namespace, rules: runs("patches") || runs("pipelines") ? recordRules : [] },
    { namespace: undefined, rules: flags.injectLookupAccount ? injectRules : [] },
    { namespace: undefined, rules: servesViews ? callerAuthRules : [] },
    ...requiredRules({ modules, scope, namespace, leaderElect, secureMetrics: servesSecureMetrics(flags) }),
    ...(secret === undefined ? [] : selfIssuedRules({ secret, configurations }, namespace)),
    { namespace: undefined, rules: gateClusterRules(flags.migrationGateConfiguration) },
  ];
}
