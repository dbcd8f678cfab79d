/** Collects the objects of all modules, each with its health. */
import { messageOf } from "../../formats/text.ts";
import type { Client } from "../../kube/client/client.ts";
import { hasCode, ignoring, UnavailableError } from "../../kube/errors.ts";
import { Event } from "../../kube/objects/kinds.ts";
import { healthSources as migrations } from "../../modules/migrations/commands.ts";
import { healthSources as patches } from "../../modules/patches/commands.ts";
import { healthSources as pipelines } from "../../modules/pipelines/commands.ts";
import { healthSources as redkey } from "../../modules/redkey/commands.ts";
import type { Watched } from "../../runtime/controller/cache.ts";
import type { Health } from "../../runtime/status/health.ts";
import { stuckByEvents, withStuckWrites, writeReasons } from "../../runtime/write-loops/stuck-writes.ts";
import type { ModuleName } from "../run/options.ts";

export interface ManagedObject extends Health {
  readonly module: ModuleName;
  readonly kind: string;
  readonly namespace: string | undefined;
  readonly name: string;
  /** The objects in its namespace that it waits for, as `deployment/NAME`. */
  readonly waitsFor?: readonly string[];
}

export interface Collected {
  readonly objects: readonly ManagedObject[];
  /** The API server's message for each kind that the user may not read. */
  readonly forbidden: readonly string[];
}

const sources = Object.entries({ migrations, patches, pipelines, redkey }).flatMap(([module, ofModule]) =>
  ofModule.map((source) => ({ ...source, module: module as ModuleName })),
);

/** An object's health changes only when an object of one of these kinds changes, or as time passes. */
export const watchedKinds: readonly Watched[] = [
  ...new Set(sources.flatMap(({ kind, related = [] }) => [kind, ...related])),
];

/** Resolves to the API server's message if the kind is forbidden, and to nothing if it is to be left out silently. */
async function listSource(
  { module, kind: { kind }, isMinor, list }: (typeof sources)[number],
  client: Client,
  namespace: string | undefined,
): Promise<ManagedObject[] | string | undefined> {
  try {
    return (await list(client, namespace, Date.now())).map(({ object: { metadata }, health, waitsFor }) => {
      return { module, kind, namespace: metadata.namespace, name: metadata.name, ...health, waitsFor };
    });
  } catch (error) {
    if (hasCode(error, 403)) return isMinor ? undefined : messageOf(error);
    if (hasCode(error, 404) || (error instanceof UnavailableError && error.reason === "KindNotFound")) return undefined;
    throw error;
  }
}

/** A kind whose CRD is not installed has no objects. Rejects if nothing at all may be read. */
export async function collectObjects(client: Client, namespace: string | undefined): Promise<Collected> {
  const found = await Promise.all(sources.map((source) => listSource(source, client, namespace)));
  const forbidden = found.filter((one) => typeof one === "string");
  const lists = found.filter((one) => typeof one === "object");
  if (!sources.some(({ isMinor }, index) => !isMinor && typeof found[index] === "object"))
    throw new Error(forbidden[0]);
  const byNamespace = (left: ManagedObject, right: ManagedObject): number =>
    (left.namespace ?? "").localeCompare(right.namespace ?? "", "en");
  return { objects: withWaitersBelow(lists.flat().sort(byNamespace)), forbidden };
}

/** Also marks an object as stuck if Events show that its writes loop or are refused. Its status may not say so. */
export async function collectWithStuckWrites(client: Client, namespace: string | undefined): Promise<Collected> {
  const found = await collectObjects(client, namespace);
  // The Events of objects that belong to no namespace are in `default`.
  const namespaces = namespace === undefined ? [undefined] : found.objects.map((one) => one.namespace ?? "default");
  const lists = [...new Set(namespaces)].flatMap((where) =>
    writeReasons.map((reason) =>
      client.list(Event, { namespace: where, fieldSelector: `reason=${reason}` }).catch(ignoring(403)),
    ),
  );
  const events = (await Promise.all(lists)).flatMap((list) => list ?? []);
  const stuck = stuckByEvents(events, Date.now());
  return { ...found, objects: found.objects.map((one) => ({ ...one, ...withStuckWrites(one, stuck(one)) })) };
}

export function kindAndName({ kind, name }: Pick<ManagedObject, "kind" | "name">): string {
  return `${kind.toLowerCase()}/${name}`;
}

/** The first listed object that `waiter` waits for and that does not itself wait. `waiter` is printed below it. */
export function awaitedObject(waiter: ManagedObject, all: readonly ManagedObject[]): ManagedObject | undefined {
  for (const name of waiter.waitsFor ?? []) {
    const isAwaited = (one: ManagedObject): boolean =>
      one.namespace === waiter.namespace && !one.waitsFor && kindAndName(one) === name;
    const row = all.find(isAwaited);
    if (row !== undefined) return row;
  }
  return undefined;
}

function withWaitersBelow(all: readonly ManagedObject[]): ManagedObject[] {
  const waiters = all.flatMap((one) => (one.waitsFor ? [{ one, above: awaitedObject(one, all) }] : []));
  const moved = new Set(waiters.flatMap(({ one, above }) => (above ? [one] : [])));
  return all
    .filter((one) => !moved.has(one))
    .flatMap((row) => [row, ...waiters.filter(({ above }) => above === row).map(({ one }) => one)]);
}
