/** The part of `keelson plan` that says what Operators write. */
import { ignoring } from "../../../../kube/errors.ts";
import type { Ledger, Write } from "../../../../runtime/plan/ledger.ts";
import { type Install, notServed, type Planner } from "../../../../runtime/plan/planner.ts";
import { overlaps, touches, type Watcher, writeToFooting } from "../../../../runtime/plan/watchers.ts";
import { Operator } from "../../api/kind.ts";
import { ownerKeyPrefix } from "../../api/ownership-annotation.ts";
import { type InstallSettings, shareViews } from "../dry-run.ts";
import { type OperatorChange, OperatorGroup } from "./operator-group.ts";
import { watcherOf } from "./watcher.ts";

export function pipelinePlanner(installs: readonly Install<InstallSettings>[]): Planner {
  /** For each install, its running Operators, and their names. */
  const groups = new Map<InstallSettings, { group: OperatorGroup; names: Set<string> }>();
  let listing: Promise<Operator[] | undefined> | undefined;
  const operatorsOf = async (ledger: Ledger): Promise<OperatorChange[]> => {
    const baseline = ledger.overlay.baseline();
    listing ??=
      installs.length === 0
        ? undefined
        : ledger.attempt("Operators", ({ client }) => client.list(Operator).catch(ignoring(404)), baseline);
    const all = new Map<string, OperatorChange>();
    for (const live of (await listing) ?? [])
      all.set(live.metadata.name, { name: live.metadata.name, live, planned: live });
    for (const { before: live, after: planned, last: write } of ledger.changesOf(Operator))
      if (live ?? planned) all.set(write.entry.ref.name, { name: write.entry.ref.name, live, planned, write });
    return [...all.values()];
  };
  return {
    ownsNothing: [Operator],
    async answer(ledger, writes): Promise<void> {
      const operators = await operatorsOf(ledger);
      for (const install of installs) {
        const footings = await footingsOf(ledger, operators, install, writes);
        const isConcerned = (one: OperatorChange): boolean =>
          footings.has(one.name) || writes.some((write) => write === one.write || concerns(write, one));
        const concerned = operators.filter(isConcerned);
        if (concerned.length === 0) continue;
        const { group, names } = groups.get(install) ?? {
          group: new OperatorGroup(ledger, install),
          names: new Set<string>(),
        };
        groups.set(install, { group, names });
        for (const { name } of withRelated(concerned, operators)) names.add(name);
        await group.answer(
          operators.filter(({ name }) => names.has(name)),
          footings,
        );
      }
    },
    async assess(ledger): Promise<void> {
      const operators = groups.size === 0 ? [] : await operatorsOf(ledger);
      for (const { group, names } of groups.values())
        for (const finding of group.finish(operators.filter(({ name }) => names.has(name))))
          ledger.findings.add(finding);
      for (const { last } of installs.length === 0 ? ledger.changesOf(Operator) : [])
        ledger.findings.add(notServed("pipelines", last));
    },
    watchers: async (ledger) => (await operatorsOf(ledger)).flatMap(watchersOf),
  };
}

const watchers = new WeakMap<Operator, Watcher>();

function watchersOf({ live, planned }: OperatorChange): Watcher[] {
  return [...new Set([live, planned])].flatMap((operator) => {
    if (operator !== undefined && !watchers.has(operator)) watchers.set(operator, watcherOf(operator));
    return (operator && watchers.get(operator)) ?? [];
  });
}

/** An object of a target's kind matters only if a pipeline has written it, or if it comes or goes. */
function concerns(write: Write, operator: OperatorChange): boolean {
  const { before, entry } = write;
  const isOwned = Object.keys(before?.metadata.annotations ?? {}).some((key) => key.startsWith(ownerKeyPrefix));
  const mayBeTarget = isOwned || before === undefined || entry.object === undefined;
  return watchersOf(operator).some(
    ({ reads, writes }) => touches(reads, write) || (mayBeTarget && touches(writes, write)),
  );
}

async function footingsOf(
  ledger: Ledger,
  operators: readonly OperatorChange[],
  { defaultAccount }: InstallSettings,
  writes: readonly Write[],
): Promise<Map<string, Write>> {
  const footings = new Map<string, Write>();
  for (const { name, live, planned } of operators) {
    const operator = (planned ?? live) as Operator;
    const account = operator.spec.serviceAccountRef ?? defaultAccount;
    const found = await ledger.attempt(`Operator ${name}`, (fork) =>
      writeToFooting(fork, watcherOf(operator), account, writes),
    );
    if (found !== undefined) footings.set(name, found);
  }
  return footings;
}

/** Adds the Operators that share a view with one of `some`, or that write a kind which one of those reads or writes. */
function withRelated(some: readonly OperatorChange[], all: readonly OperatorChange[]): OperatorChange[] {
  const specsOf = ({ name, live, planned }: OperatorChange): Parameters<typeof shareViews>[0][] =>
    [live, planned].flatMap((one) => (one ? { name, spec: one.spec } : []));
  const isRelated = (one: OperatorChange, other: OperatorChange): boolean => {
    const used = watchersOf(one).flatMap(({ reads, writes }) => [...reads, ...writes]);
    return (
      watchersOf(other).some(({ writes }) => writes.some((written) => used.some((kind) => overlaps(kind, written)))) ||
      specsOf(one).some((left) => specsOf(other).some((right) => shareViews(left, right)))
    );
  };
  const found = new Set(some);
  for (const one of found) for (const other of all) if (!found.has(other) && isRelated(one, other)) found.add(other);
  return [...found];
}
