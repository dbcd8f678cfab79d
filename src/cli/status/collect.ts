/** The objects of all modules, each with its health. */
import { messageOf } from "../../formats/text.ts";
import type { Client } from "../../kube/client/client.ts";
import { hasCode, UnavailableError } from "../../kube/errors.ts";
import { healthSources as migrations, refText } from "../../modules/migrations/commands.ts";
import { healthSources as patches } from "../../modules/patches/commands.ts";
import { healthSources as pipelines } from "../../modules/pipelines/commands.ts";
import { healthSources as redkey } from "../../modules/redkey/commands.ts";
import type { Watched } from "../../runtime/controller/cache.ts";
import type { Health } from "../../runtime/status/health.ts";
import type { ModuleName } from "../run/options.ts";

export interface Managed extends Health {
  readonly module: ModuleName;
  readonly kind: string;
  readonly namespace: string | undefined;
  readonly name: string;
  /** For a workload with no migration of its own: those that it waits for, as `deployment/NAME`. */
  readonly waitsFor?: readonly string[];
}

export interface Survey {
  readonly objects: readonly Managed[];
  /** For each kind that the user may not read, the server's words. */
  readonly unseen: readonly string[];
}

const subjects = Object.entries({ migrations, patches, pipelines, redkey }).flatMap(([module, sources]) =>
  sources.map((source) => ({ ...source, module: module as ModuleName })),
);

/** A survey can change only when one of these does, or as time passes. */
export const surveyed: readonly Watched[] = [
  ...new Set(subjects.flatMap(({ kind, related = [] }) => [kind, ...related])),
];

/** A kind whose CRD is not installed has no objects. Rejects if nothing at all may be read. */
export async function survey(client: Client, namespace: string | undefined): Promise<Survey> {
  const found = await Promise.all(
    subjects.map(({ module, kind: { kind }, isMinor, list }) =>
      list(client, namespace, Date.now()).then(
        (all) =>
          all.map(
            ({ object: { metadata }, health, waitsFor }): Managed => ({
              module,
              kind,
              namespace: metadata.namespace,
              name: metadata.name,
              ...health,
              waitsFor,
            }),
          ),
        (error: unknown) => {
          if (hasCode(error, 403)) return isMinor ? undefined : messageOf(error);
          if (hasCode(error, 404) || (error instanceof UnavailableError && error.reason === "KindNotFound"))
            return undefined;
          throw error;
        },
      ),
    ),
  );
  const unseen = found.filter((one) => typeof one === "string");
  const lists = found.filter((one) => typeof one === "object");
  if (!subjects.some(({ isMinor }, index) => !isMinor && typeof found[index] === "object")) throw new Error(unseen[0]);
  const byNamespace = (left: Managed, right: Managed): number =>
    (left.namespace ?? "").localeCompare(right.namespace ?? "", "en");
  return { objects: withWaitersBelow(lists.flat().sort(byNamespace)), unseen };
}

/** The first of the workloads that `waiter` waits for that has a migration, and so a row. */
export function awaitedRow(waiter: Managed, all: readonly Managed[]): Managed | undefined {
  for (const name of waiter.waitsFor ?? []) {
    const isIt = (one: Managed): boolean =>
      one.namespace === waiter.namespace && !one.waitsFor && refText(one) === name;
    const row = all.find(isIt);
    if (row !== undefined) return row;
  }
  return undefined;
}

function withWaitersBelow(all: readonly Managed[]): Managed[] {
  const waiters = all.flatMap((one) => (one.waitsFor ? [{ one, above: awaitedRow(one, all) }] : []));
  const moved = new Set(waiters.flatMap(({ one, above }) => (above ? [one] : [])));
  return all
    .filter((one) => !moved.has(one))
    .flatMap((row) => [row, ...waiters.filter(({ above }) => above === row).map(({ one }) => one)]);
}
