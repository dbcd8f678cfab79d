import type { Client } from "../../../kube/client/client.ts";
import type { KubeObject, Resource } from "../../../kube/objects/object.ts";
import { type Finding, ok, warn } from "./finding.ts";
import type { Install } from "./install.ts";

type Binding = KubeObject & { readonly spec: { readonly policyName: string; readonly validationActions: string[] } };
const Binding: Resource<Binding> = {
  apiVersion: "admissionregistration.k8s.io/v1",
  kind: "ValidatingAdmissionPolicyBinding",
  plural: "validatingadmissionpolicybindings",
  namespaced: false,
};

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
