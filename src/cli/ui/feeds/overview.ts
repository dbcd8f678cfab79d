/** The content of the overview: all that `keelson status` lists. */
import { messageOf } from "../../../formats/text.ts";
import { UnavailableError } from "../../../kube/errors.ts";
import { Event } from "../../../kube/objects/kinds.ts";
import { groupOf } from "../../../kube/objects/object.ts";
import { missingRules } from "../../../kube/rbac/access-review.ts";
import { withoutQuotedOutput } from "../../../modules/migrations/commands.ts";
import type { DetailContext } from "../../../runtime/status/detail.ts";
import { collectWithStuckWrites, watchedKinds } from "../../status/collect.ts";
import type { Overview } from "../api/snapshot.ts";

export async function readOverview(context: DetailContext, namespace: string | undefined): Promise<Overview> {
  for (const kind of watchedKinds) context.watch({ ...kind, namespace: kind.namespaced ? namespace : undefined });
  const { objects, forbidden } = await collectWithStuckWrites(context.client, namespace).catch((cause: unknown) => {
    // If no kind at all may be read, the refusal comes as a plain error.
    if (!messageOf(cause).includes(" is forbidden: ")) throw cause;
    throw new UnavailableError("Forbidden", messageOf(cause), { cause });
  });
  return {
    objects: objects.map((one) => ({ ...one, message: withoutQuotedOutput(one.message) })),
    forbidden: [...forbidden, ...(await unmentionedRefusals(context, namespace, forbidden))],
  };
}

/** `keelson status` says nothing when it may not read Events, or the kinds that can only wait for a migration. */
async function unmentionedRefusals(
  { client }: DetailContext,
  namespace: string | undefined,
  mentioned: readonly string[],
): Promise<string[]> {
  const builtIn = [...watchedKinds, Event].filter((kind) => !groupOf(kind).includes("."));
  const rules = [...new Map(builtIn.map((kind) => [kind.plural, groupOf(kind)]))]
    .filter(([plural]) => !mentioned.some((message) => message.startsWith(`list ${plural}`)))
    .map(([resource, group]) => ({ group, resource, verbs: ["list"] }));
  const missing = (await missingRules(client, rules, namespace)).map(({ resource }) => resource);
  return missing.length === 0 ? [] : [`You may not list ${missing.join(", ")}, so what only they show is left out.`];
}
