/** What a module implements to take part in `keelson plan`. */
import type { Kind } from "../../kube/objects/object.ts";
import type { Scope } from "../controller/cache.ts";
import type { Finding, Ledger, Write } from "./ledger.ts";
import type { Watcher } from "./watchers.ts";

/** One serves one plan. It reads and writes only through the ledger's overlay, with the operator's own code. */
export interface Planner {
  /** Makes the writes that answer `writes`. It is called with all new writes, its own too, until there are none. */
  answer?(ledger: Ledger, writes: readonly Write[]): Promise<void>;
  /** Reports on the final state. */
  assess?(ledger: Ledger): Promise<void>;
  /** Its users' programs, both as they are and as they would be. */
  watchers?(ledger: Ledger): Promise<readonly Watcher[]>;
  /** Its kinds that own no objects, so that deleting one needs no search for those. */
  readonly ownsNothing?: readonly Kind[];
  /** Reported if the planner has anything to say. */
  readonly assumption?: Finding;
}

/** An install of Keelson that runs a module, with that module's settings. */
export type Install<Settings = unknown> = Settings & {
  /** Where it keeps its revert records. Absent if that is not known. */
  readonly namespace: string | undefined;
  readonly scope: Scope;
};

export function installFor<T extends Install>(installs: readonly T[], namespace: string | undefined): T | undefined {
  return installs.find(({ scope }) => scope === "all" || namespace === undefined || scope.includes(namespace));
}

/** For an object of a module that no install would pick up. */
export function notServed(module: string, cause: Write): Finding {
  const { namespace } = cause.entry.ref;
  return {
    severity: "Unverified",
    reason: "NotServed",
    summary: `No running install of Keelson has the ${module} module${namespace ? ` for namespace ${namespace}` : ""}`,
    details: ["Nothing acts on this object until one does. keelson doctor lists the installs."],
    cause,
  };
}
