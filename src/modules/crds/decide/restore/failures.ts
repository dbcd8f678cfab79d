import { type Item, nameOf } from "../../observe/restore.ts";

/** The objects that cannot be restored, each with the reason. Their missing owners and children wait with them. */
export class Failures {
  readonly reasons = new Map<Item, string>();
  readonly #holdsOwners: boolean;
  readonly #items: readonly Item[];

  constructor(items: readonly Item[], holdsOwners: boolean) {
    this.#items = items;
    this.#holdsOwners = holdsOwners;
  }

  has(item: Item): boolean {
    return this.reasons.has(item);
  }

  /** `exists` tells which objects are in the cluster by now. */
  add(item: Item, reason: string, exists = (one: Item): boolean => one.live !== undefined): void {
    if (this.has(item)) return;
    this.reasons.set(item, reason);
    if (exists(item) && !item.live?.metadata.deletionTimestamp) return;
    const isDue = (one: Item | undefined): one is Item => one?.action === "create" && !exists(one);
    for (const child of item.children.filter(isDue))
      this.add(child, `its owner ${nameOf(item)} has not been restored`, exists);
    for (const owner of this.#holdsOwners ? this.#ownersOf(item).filter(isDue) : [])
      this.add(
        owner,
        `its controller could make ${nameOf(item)} afresh; --allow-race restores it all the same`,
        exists,
      );
  }

  /** What was owned through a StatefulSet or a Deployment may be any object's that can own something in its namespace. */
  #ownersOf({ target, owners, saved }: Item): Item[] {
    const direct = owners.flatMap(({ item }) => item ?? []);
    if (target !== undefined || direct.length > 0) return direct;
    const scopes = [undefined, saved.metadata.namespace];
    return this.#items.filter((one) => one.target && scopes.includes(one.saved.metadata.namespace));
  }
}
