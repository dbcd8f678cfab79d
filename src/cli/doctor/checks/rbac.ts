import { messageOf } from "../../../formats/text.ts";
import type { Client } from "../../../kube/client/client.ts";
import type { KubeObject, Resource } from "../../../kube/objects/object.ts";
import { passListRules } from "../../../modules/migrations/commands.ts";
import { injectRights } from "../../../modules/patches/commands.ts";
import { requiredRules } from "../../../runtime/manager/required-rules.ts";
import { callerAuthRules, describeMissingRules, type ScopedRules, selfIssuedRules } from "../../../runtime/rbac.ts";
import { recordRules } from "../../../runtime/targets/revert-records.ts";
import { loadModules, type RunFlags, servesSecureMetrics, webhooksOf } from "../../run/options.ts";
import { type Finding, fail, ok, warn } from "./finding.ts";
import type { Install } from "./install.ts";

type Binding = KubeObject & { readonly spec: { readonly policyName: string; readonly validationActions: string[] } };
const Binding: Resource<Binding> = {
  apiVersion: "admissionregistration.k8s.io/v1",
  kind: "ValidatingAdmissionPolicyBinding",
  plural: "validatingadmissionpolicybindings",
  namespaced: false,
};

/** The rights that the operator demands when it starts, and those of the features that its flags turn on. */
export async function checkRights(client: Client, install: Install): Promise<Finding[]> {
  const { flags, key, namespace, deployment } = install;
  if (flags === undefined) return [];
  const needs = await needsFor(install, flags).catch(messageOf);
  if (typeof needs === "string") return [fail(`${key} cannot start: ${needs}`, "Correct its arguments")];
  const account = { namespace, name: deployment.spec.template.spec.serviceAccountName || "default" };
  const lacking = await describeMissingRules(client, needs, account);
  const who = `ServiceAccount ${namespace}/${account.name}`;
  if (lacking.length === 0) return [ok(`${who} has all that it needs`)];
  return [fail(`${who} may not ${lacking.join("; ")}`, "Grant that; the chart does, unless rbac.create is false")];
}

async function needsFor({ scope, namespace: home }: Install, flags: RunFlags): Promise<ScopedRules[]> {
  const {
    namespace = home,
    leaderElect,
    webhookCertSecret: secret,
    webhookConfigurations: configurations = [],
  } = flags;
  const gateConfiguration = flags.migrationGateConfiguration;
  const modules = await loadModules(flags);
  const runs = (module: string): boolean => modules.some(({ name }) => name === module);
  const servesViews = runs("pipelines") && flags.viewBindAddress !== "off" && webhooksOf(flags) !== undefined;
  return [
    { namespace, rules: runs("patches") || runs("pipelines") ? recordRules : [] },
    { namespace: undefined, rules: flags.injectLookupAccount ? injectRights : [] },
    { namespace: undefined, rules: servesViews ? callerAuthRules : [] },
    ...requiredRules({ modules, scope, namespace, leaderElect, secureMetrics: servesSecureMetrics(flags) }),
    ...(secret === undefined ? [] : selfIssuedRules({ secret, configurations }, namespace)),
    { namespace: undefined, rules: gateConfiguration === undefined ? [] : passListRules(gateConfiguration) },
  ];
}

export async function checkAccountPolicies(client: Client, installs: readonly Install[]): Promise<Finding[]> {
  const kinds = Object.entries({ patches: "a Patch", pipelines: "an Operator" }).filter(([module]) =>
    installs.some(({ modules }) => modules.some((one) => one === module)),
  );
  if (kinds.length === 0) return [];
  const policies = await client.list({ apiVersion: Binding.apiVersion, kind: "ValidatingAdmissionPolicy" });
  const denying = (await client.list(Binding)).filter(
    ({ spec }) =>
      spec.validationActions.includes("Deny") && policies.some(({ metadata }) => metadata.name === spec.policyName),
  );
  return kinds.map(([module, subject]) =>
    denying.some(({ spec }) => spec.policyName.endsWith(`.${module}-accounts`))
      ? ok(`${subject} is refused unless its author may impersonate its account`)
      : warn(
          `whoever may create ${subject} can act as any account that it can name`,
          "Set the chart's accountPolicy to Deny",
        ),
  );
}
