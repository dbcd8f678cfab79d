/**
 * Anyone who can reach the webhook can post a review in any name. So a lookup must be allowed twice: for the named
 * requester, and for the lookup account, which may read only what the administrator has opened to lookups.
 */

import type { Client } from "../../../kube/client/client.ts";
import { ApiError } from "../../../kube/errors.ts";
import { ServiceAccount } from "../../../kube/objects/kinds.ts";
import { groupOf } from "../../../kube/objects/object.ts";
import { describeRule, reviewAccess, serviceAccountUsername } from "../../../kube/rbac/access-review.ts";
import type { Schemas } from "../../../runtime/target-writes/schemas.ts";
import type { AdmissionRequest } from "../../../runtime/webhook/admission.ts";
import { Failure } from "../api/failure.ts";
import type { Unstructured } from "../api/object.ts";
import { connectionFailure } from "../api/request-failures.ts";
import { clusterReader } from "../observe/cluster-reader.ts";
import { memoizingReader, type ObjectReader, type ReadRequest } from "../observe/object-reader.ts";

export interface LookupSettings {
  /** The operator's own user name. */
  readonly self: string;
  readonly lookupAccount: { readonly namespace: string; readonly name: string } | undefined;
  readonly schemas: Schemas;
}

type Requester = NonNullable<AdmissionRequest["userInfo"]>;

/** The chart puts it on the accounts of all its Deployments. */
const operatorLabel = "keelson.dev/operator";

export function lookupReaderFor(
  requester: Requester,
  settings: LookupSettings,
  client: Client,
  signal: AbortSignal,
): ObjectReader {
  const { lookupAccount, schemas } = settings;
  // With no lookup account, this reader only resolves kinds and schemas.
  const user = lookupAccount ? serviceAccountUsername(lookupAccount) : "system:anonymous";
  const account = clusterReader(client, schemas, user, signal);
  let requesterChecked: Promise<void> | undefined;
  const read = async (asked: ReadRequest): Promise<readonly Unstructured[]> => {
    requesterChecked ??= checkRequester(requester, settings, client).catch(throwCheckFailure);
    await requesterChecked;
    const verb = asked.name === undefined ? "list" : "get";
    const rule = { group: groupOf(asked.resource), resource: asked.resource.plural, verbs: [verb] };
    if (!(await isAllowed(requester, verb, asked, client).catch(throwCheckFailure)))
      throw new Failure("Forbidden", `${requester.username} is not allowed to ${describeRule(rule)} there`);
    return account.read(asked).catch((error: unknown) => {
      if (!(error instanceof Failure && error.reason === "Forbidden" && error.text.startsWith(user))) throw error;
      const chartRule = JSON.stringify({ apiGroups: [rule.group], resources: [rule.resource], verbs: rule.verbs });
      throw new Failure("Forbidden", `${error.text}; add ${chartRule} to the chart's inject.lookupRules`);
    });
  };
  return memoizingReader({ ...account, read });
}

function throwCheckFailure(error: unknown): never {
  if (!(error instanceof ApiError)) throw connectionFailure(error);
  throw new Failure("ApiUnavailable", `Keelson cannot check the requester's access: the server answered ${error.code}`);
}

async function checkRequester(
  { username }: Requester,
  { self, lookupAccount }: LookupSettings,
  client: Client,
): Promise<void> {
  if (lookupAccount === undefined)
    throw new Failure("Forbidden", "lookups are off; set the chart's inject.lookupRules, or --inject-lookup-account");
  if (typeof username !== "string" || username === "") throw new Failure("Forbidden", "the review names no requester");
  const [, namespace, name] = /^system:serviceaccount:([a-z0-9-]+):([a-z0-9][a-z0-9.-]*)$/.exec(username) ?? [];
  const isController =
    [self, serviceAccountUsername(lookupAccount), "system:kube-controller-manager"].includes(username) ||
    namespace === "kube-system" ||
    (name !== undefined && (await client.get(ServiceAccount, { namespace, name }))?.metadata.labels?.[operatorLabel]);
  if (isController) {
    const why = "it copies annotations onto the objects that it creates, so anyone could borrow its rights";
    throw new Failure("Forbidden", `lookups are refused for ${username}: ${why}`);
  }
  if ((await client.get(ServiceAccount, lookupAccount)) === undefined)
    throw new Failure(
      "Forbidden",
      `the lookup account, ${lookupAccount.namespace}/${lookupAccount.name}, does not exist`,
    );
}

async function isAllowed(requester: Requester, verb: string, read: ReadRequest, client: Client): Promise<boolean> {
  const { username: user, uid, groups, extra } = requester;
  const { resource, name } = read;
  const [group, version] = [groupOf(resource), resource.apiVersion.split("/").at(-1)];
  // For authorization, the server puts a Namespace object in the namespace of its own name.
  const namespace = group === "" && resource.plural === "namespaces" ? name : read.namespace;
  const attributes = { verb, group, version, resource: resource.plural, namespace, name };
  return reviewAccess(client, attributes, { user, uid, groups, extra });
}
