import { sameJson } from "../../../formats/json.ts";
import type { RbacRule } from "../../../kube/rbac/access-review.ts";
import { accessDenied, type NotReadyReason } from "../api/not-ready.ts";
import type { Cluster } from "../cluster/cluster.ts";
import type { Clock } from "./clock.ts";

export interface ViewPermission {
  readonly rule: RbacRule;
  readonly namespace: string | undefined;
}

const recheckMs = { allowed: 60_000, refused: 5000 };

/** Checks by access review that a controller may use other Operators' views, which no API server guards. */
export class ViewAccess {
  notReady: NotReadyReason | undefined;
  /** The ids of the views that it is not allowed to write. */
  unwritable: readonly string[] = [];
  readonly #cluster: Cluster;
  readonly #clock: Clock;
  readonly #onChange: () => void;
  #needs: readonly ViewPermission[] = [];
  #cancel: (() => void) | undefined;

  constructor(cluster: Cluster, clock: Clock, onChange: () => void) {
    this.#cluster = cluster;
    this.#clock = clock;
    this.#onChange = onChange;
  }

  require(needs: readonly ViewPermission[]): void {
    if (sameJson(needs, this.#needs)) return;
    this.close();
    this.#needs = needs;
    this.unwritable = [];
    this.notReady = needs.length === 0 ? undefined : { is: "syncing", message: "checking access to views" };
    if (needs.length > 0) void this.#check(needs);
  }

  close(): void {
    this.#cancel?.();
    this.#needs = [];
  }

  async #check(needs: readonly ViewPermission[]): Promise<void> {
    const deniedFor = async ({ rule, namespace }: ViewPermission): Promise<ViewPermission[]> =>
      (await this.#cluster.missingRules([rule], namespace)).map((missing) => ({ rule: missing, namespace }));
    const denied = (await Promise.all(needs.map(deniedFor)).catch(() => undefined))?.flat();
    if (needs !== this.#needs) return;
    const before = [this.notReady, this.unwritable];
    const notReady: NotReadyReason | undefined = denied
      ? denied[0] && accessDenied(this.#cluster.user, denied[0].rule, denied[0].namespace)
      : { is: "stopped", message: "cannot check access to views just now" };
    const writes = denied?.filter(({ rule }) => !rule.verbs.includes("list") && !rule.verbs.includes("watch"));
    this.unwritable = writes?.map(({ rule }) => `${rule.group}/${rule.resource}`) ?? this.unwritable;
    this.notReady = notReady;
    const hasChanged = !sameJson(before, [notReady, this.unwritable]);
    this.#cancel = this.#clock.after(notReady ? recheckMs.refused : recheckMs.allowed, () => void this.#check(needs));
    if (hasChanged) this.#onChange();
  }
}
