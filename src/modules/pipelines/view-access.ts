import { sameJson } from "../../formats/json.ts";
import type { Right } from "../../kube/rights.ts";
import type { Clock } from "./clock.ts";
import type { Cluster } from "./cluster.ts";
import { denial, type Trouble } from "./trouble.ts";

export interface ViewNeed {
  readonly right: Right;
  readonly namespace: string | undefined;
}

const recheckMs = { allowed: 60_000, refused: 5000 };

/** Whether a controller's account may use other Operators' views. No request passes a server, so it has to ask. */
export class ViewAccess {
  trouble: Trouble | undefined;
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
    this.trouble = needs.length === 0 ? undefined : { is: "syncing", message: "checking access to views" };
    if (needs.length > 0) void this.#check(needs);
  }

  close(): void {
    this.#cancel?.();
    this.#needs = [];
  }

  async #check(needs: readonly ViewNeed[]): Promise<void> {
    const denied = async ({ right, namespace }: ViewNeed): Promise<Trouble[]> =>
      (await this.#cluster.missingRights([right], namespace)).map((missing) =>
        denial(this.#cluster.user, missing, namespace),
      );
    const trouble = await Promise.all(needs.map(denied)).then(
      (all) => all.flat()[0],
      (): Trouble => ({ is: "stopped", message: "cannot check access to views just now" }),
    );
    if (needs !== this.#needs) return;
    const isNews = !sameJson(trouble, this.trouble);
    this.trouble = trouble;
    this.#cancel = this.#clock.after(trouble ? recheckMs.refused : recheckMs.allowed, () => void this.#check(needs));
    if (isNews) this.#onChange();
  }
}
