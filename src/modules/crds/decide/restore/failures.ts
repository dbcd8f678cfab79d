import { describeItem, type RestoreItem } from "../../observe/restore.ts";

/** The objects that cannot be restored, each with the reason. Their missing owners and children are held back too. */
export class RestoreFailures {
  readonly reasons = new Map<RestoreItem, string>();
  readonly #failureBlocksOwners: boolean;
  readonly #items: readonly RestoreItem[];

  constructor(items: readonly RestoreItem[], failureBlocksOwners: boolean) {
    this.#items = items;
    this.#failureBlocksOwners = failureBlocksOwners;
  }

  has(item: RestoreItem): boolean {
    return this.reasons.has(item);
  }

  /** `exists` tells which objects are in the cluster by now. */
  add(item: RestoreItem, reason: string, exists = (one: RestoreItem): boolean => one.live !== undefined): void {
    if (this.has(item)) return;
    this.reasons.set(item, reason);
    if (exists(item) && !item.live?.metadata.deletionTimestamp) return;
    const isToBeCreated = (one: RestoreItem | undefined): one is RestoreItem =>
      one?.action === "create" && !exists(one);
    for (const child of item.children.filter(isToBeCreated))
      this.add(child, `its owner ${describeItem(item)} has not been restored`, exists);
    for (const owner of this.#failureBlocksOwners ? this.#ownersOf(item).filter(isToBeCreated) : [])
      this.add(
        owner,
        `its controller could make ${describeItem(item)} afresh; --allow-race restores it all the same`,
        exists,
      );
  }

  /** An object that is owned through a StatefulSet or Deployment could belong to any custom object in scope. */
  #ownersOf({ target, owners, saved }: RestoreItem): RestoreItem[] {
    const direct = owners.flatMap(({ item }) => item ?? []);
    if (target !== undefined || direct.length > 0) return direct;
    const scopes = [undefined, saved.metadata.namespace];
    return this.#items.filter((one) => one.target && scopes.includes(one.saved.metadata.namespace));
  }
}
