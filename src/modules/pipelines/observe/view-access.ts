import { sameJson } from "../../../formats/json.ts";
import type { RbacRule } from "../../../kube/rbac/access-review.ts";
import { denial, type Trouble } from "../api/not-ready.ts";
import type { Cluster } from "../cluster/cluster.ts";
import type { Clock } from "./clock.ts";

export interface ViewNeed {
  readonly right: RbacRule;
  readonly namespace: string | undefined;
}

const recheckMs = { allowed: 60_000, refused: 5000 };

/** Whether a controller's account may use other Operators' views. No request passes a server, so it has to ask. */
export class ViewAccess {
  trouble: Trouble | undefined;
  /** The ids of the views that it has been found to have no right to write. */
  unwritable: readonly string[] = [];
  readonly #cluster: Cluster;
  readonly #clock: Clock;
  readonly #onChange: () => void;
  #needs: readonly ViewNeed[] = [];
  #cancel: (() => void) | undefined;

  constructor(cluster: Cluster, clock: Clock, onChange: () => void) {
    this.#cluster = cluster;
    this.#clock = clock;
    this.#onChange = onChange;
  }

  require(needs: readonly ViewNeed[]): void {
    if (sameJson(needs, this.#needs)) return;
    this.close();
    this.#needs = needs;
    this.unwritable = [];
    this.trouble = needs.length === 0 ? undefined : { is: "syncing", message: "checking access to views" };
    if (needs.length > 0) void this.#check(needs);
  }

  close(): void {
    this.#cancel?.();
    this.#needs = [];
  }

  async #check(needs: readonly ViewNeed[]): Promise<void> {
    const unmet = async ({ right, namespace }: ViewNeed): Promise<ViewNeed[]> =>
      (await this.#cluster.missingRights([right], namespace)).map((missing) => ({ right: missing, namespace }));
    const denied = (await Promise.all(needs.map(unmet)).catch(() => undefined))?.flat();
    if (needs !== this.#needs) return;
    const before = [this.trouble, this.unwritable];
    const trouble: Trouble | undefined = denied
      ? denied[0] && denial(this.#cluster.user, denied[0].right, denied[0].namespace)
      : { is: "stopped", message: "cannot check access to views just now" };
    const writes = denied?.filter(({ right }) => !right.verbs.includes("list") && !right.verbs.includes("watch"));
    this.unwritable = writes?.map(({ right }) => `${right.group}/${right.resource}`) ?? this.unwritable;
    this.trouble = trouble;
    const isNews = !sameJson(before, [trouble, this.unwritable]);
    this.#cancel = this.#clock.after(trouble ? recheckMs.refused : recheckMs.allowed, () => void this.#check(needs));
    if (isNews) this.#onChange();
  }
}
