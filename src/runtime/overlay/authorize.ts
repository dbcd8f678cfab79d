/** Whether a ServiceAccount could make a request once the overlay's roles and bindings are applied. */
import { sameJson } from "../../formats/json.ts";
import { ignoring } from "../../kube/errors.ts";
import { reviewAccess } from "../../kube/rbac/access-review.ts";
import { type Access, allows, type Grant, grantsOf, groupsOf, rbacGroup } from "./grants.ts";
import { Layer } from "./layer.ts";
import { View } from "./view.ts";

export interface Verdict {
  readonly isAllowed: boolean;
  /** The user to impersonate for it. Absent if the server would not allow that today, so that the caller has to ask. */
  readonly as: string | undefined;
}

export async function authorize(view: View, user: string, access: Access): Promise<Verdict> {
  const [live, { before, after }] = await Promise.all([reviewed(view, user, access), changedGrants(view, user)]);
  const as = live?.isImpersonated && live.isAllowed ? user : undefined;
  if (allows(after, access) !== allows(before, access)) return { isAllowed: allows(after, access), as };
  if (live !== undefined) return { isAllowed: live.isAllowed, as };
  // Other authorizers may allow what RBAC does not, so its objects can only prove a right.
  if (!allows((await grantsIn(view, view.layer, user)) ?? [], access))
    view.gaps.add(`You may neither impersonate ${user} nor create subjectaccessreviews, so its rights are unknown`);
  return { isAllowed: true, as };
}

/** The ids of the roles and bindings that give this user other rights than today. */
export async function idsChangingRights(view: View, user: string): Promise<string[]> {
  const { before, after } = await changedGrants(view, user);
  return [...before, ...after].flatMap(({ ids }) => ids);
}

/** Both are empty if the overlay changes none of the user's rights. */
async function changedGrants(view: View, user: string): Promise<Record<"before" | "after", readonly Grant[]>> {
  const none = { before: [], after: [] };
  if (view.layer.stampOf(rbacGroup) === 0) return none;
  const [before, after] = await Promise.all([new Layer(), view.layer].map((layer) => grantsIn(view, layer, user)));
  if (before !== undefined && after !== undefined) return sameJson(before, after) ? none : { before, after };
  view.gaps.add(
    "You may not read all roles and bindings, so the effect of changing some on ServiceAccounts is unknown",
  );
  view.isBlind = true;
  return none;
}

/** Resolves to `undefined` if the caller may not read the RBAC objects. */
function grantsIn({ shared }: View, layer: Layer, user: string): Promise<Grant[] | undefined> {
  return shared.live.once(["grants", layer.stampOf(rbacGroup), user], () =>
    grantsOf(new View(shared, layer), user).catch(ignoring(403)),
  );
}

/** The server's own answer, if the caller may ask for it. The widest question comes first, since many requests share it. */
async function reviewed(
  { shared: { live } }: View,
  user: string,
  access: Access,
): Promise<{ isAllowed: boolean; isImpersonated: boolean } | undefined> {
  const questions = [{ ...access, namespace: undefined, name: undefined }, { ...access, name: undefined }, access];
  for (const isImpersonated of [true, false]) {
    const ask = (question: Access): Promise<boolean | undefined> =>
      live.once(["review", user, isImpersonated, question], () =>
        (isImpersonated
          ? reviewAccess(live.client.with({ as: user }), question)
          : reviewAccess(live.client, question, { user, groups: groupsOf(user) })
        ).catch(ignoring(403)),
      );
    let isAllowed: boolean | undefined = false;
    for (const question of questions) if (isAllowed === false) isAllowed = await ask(question);
    if (isAllowed !== undefined) return { isAllowed, isImpersonated };
  }
  return undefined;
}
