import type { Entry } from "../../../../runtime/overlay/layer.ts";
import { idOf } from "../../../../runtime/overlay/objects.ts";
import type { Overlay } from "../../../../runtime/overlay/overlay.ts";
import { type Finding, type Ledger, plannedObjectOf, titleOf, type Write } from "../../../../runtime/plan/ledger.ts";
import type { PlannedObject } from "../../../../runtime/plan/plan.ts";
import { touches } from "../../../../runtime/plan/watchers.ts";
import { Operator, retractFinalizer } from "../../api/kind.ts";
import { orphanedCount } from "../../api/ownership-annotation.ts";
import { withoutOwnership } from "../../decide/fields/ownership-metadata.ts";
import { DryRun, type InstallSettings, simulated } from "../dry-run.ts";
import type { SimulatedOperator } from "../simulation.ts";
import { operatorsIn, originsIn, ownerKeysOf } from "./attribution.ts";
import { watcherOf } from "./watcher.ts";

/** An Operator as it is today, and as the plan has it by now. At least one is there. */
export interface OperatorChange {
  readonly name: string;
  readonly live: Operator | undefined;
  readonly planned: Operator | undefined;
  /** The last write to it, if it changes. */
  readonly write?: Write;
}

/**
 * Follows Operators that may affect each other through a plan. They first run on the cluster as it is, and then see the
 * plan's writes as watch events, just as in the operator. What they would write or fail at anyway is thus left out.
 */
export class OperatorGroup {
  readonly #ledger: Ledger;
  readonly #settings: InstallSettings;
  readonly #sandbox: Overlay;
  readonly #run: DryRun;
  /** How many of the ledger's writes the sandbox has. */
  #taken = 0;
  readonly #knownFailures = new Map<string, readonly string[]>();
  readonly #byOwnerKey = new Map<string, string>();
  /** By Operator, the first write that concerned it. */
  readonly #causes = new Map<string, Write>();
  readonly #own = new Set<Write>();

  constructor(ledger: Ledger, settings: InstallSettings) {
    this.#ledger = ledger;
    this.#settings = settings;
    this.#sandbox = ledger.overlay.baseline();
    this.#run = new DryRun(this.#sandbox, [], settings);
  }

  /** `footings` has, by Operator, a write that changes its account, its rights or one of its kinds. */
  async answer(operators: readonly OperatorChange[], footings: ReadonlyMap<string, Write>): Promise<void> {
    await this.#ledger.attempt("the Operators", () => this.#answer(operators, footings), this.#sandbox);
  }

  /** Reports on the final state, and stops the controllers. */
  finish(operators: readonly OperatorChange[]): Finding[] {
    for (const line of this.#run.unknownRows()) this.#ledger.gaps.add(line);
    const findings = operators.flatMap(({ name, planned, write }): Finding[] => {
      const [by, cause] = [operatorNamed(name), write ?? this.#causes.get(name) ?? [...this.#causes.values()][0]];
      const title = titleOf(by);
      if (planned?.spec.suspend)
        return write
          ? [
              {
                severity: "Attention",
                reason: "Suspended",
                by,
                cause,
                summary: `${title} is suspended, and writes nothing`,
              },
            ]
          : [];
      if (planned === undefined && !this.#run.operatorNames.includes(name))
        return [
          { severity: "Change", reason: "Retained", by, cause, summary: `${title} leaves its objects as they are` },
        ];
      const known = write ? [] : (this.#knownFailures.get(name) ?? []);
      const details = this.#sandbox.isBlind ? [] : this.#run.failuresOf(name).filter((one) => !known.includes(one));
      return details.length > 0
        ? [{ severity: "Refused", reason: "OperatorFails", by, cause, summary: `${title} fails`, details }]
        : [];
    });
    this.#run.close();
    return findings;
  }

  async #answer(operators: readonly OperatorChange[], footings: ReadonlyMap<string, Write>): Promise<void> {
    const run = this.#run;
    const joining = operators.filter(({ name }) => !this.#knownFailures.has(name));
    for (const { name, live } of joining)
      if (live) run.set(await simulated(this.#sandbox, { name, ...live }, live, this.#settings));
    await run.finish();
    for (const { name } of joining) this.#knownFailures.set(name, run.failuresOf(name));
    // Once the sandbox has some of the plan, what a newcomer writes may be in answer to that.
    if (this.#taken === 0) this.#sandbox.takeWritten();

    const earlierOrigins = originsIn(run.host);
    for (const [key, name] of operatorsIn(run.host)) this.#byOwnerKey.set(key, name);
    const writes = this.#ledger.writes.slice(this.#taken).filter((write) => !this.#own.has(write));
    for (const { entry } of writes) this.#sandbox.put(entry);
    const definitions = new Map<string, SimulatedOperator | undefined>();
    for (const change of operators)
      if (footings.has(change.name) || (change.write && writes.includes(change.write)))
        definitions.set(change.name, await this.#definitionOf(change));
    for (const [name, definition] of definitions) definition ? run.set(definition) : run.remove(name);
    // Watches that were listed with other rights, or of another kind, have to begin again.
    if (footings.size > 0) await run.restart();
    await run.finish();

    for (const [key, name] of operatorsIn(run.host)) this.#byOwnerKey.set(key, name);
    const causeOf = new Map<string, Write>();
    for (const { name, live, planned, write } of operators) {
      const { reads = [], writes: written = [] } = watcherOf((planned ?? live) as Operator);
      const first = [reads, written].map((selections) => writes.find((one) => touches(selections, one))).find(Boolean);
      const cause = (write && writes.includes(write) ? write : undefined) ?? footings.get(name) ?? first;
      if (cause !== undefined) causeOf.set(name, cause);
      if (cause !== undefined && !this.#causes.has(name)) this.#causes.set(name, cause);
    }
    const [origins, byId] = [originsIn(run.host), new Map(writes.map((write) => [write.id, write]))];
    for (const entry of this.#sandbox.takeWritten()) {
      const id = idOf(entry.resource, entry.ref);
      const candidates = [...(origins.get(id) ?? []), ...(earlierOrigins.get(id) ?? []), id];
      const answered = (): Write | undefined => candidates.map((one) => byId.get(one)).find(Boolean);
      const write = this.#commit(entry, (name) => answered() ?? causeOf.get(name) ?? writes[0]);
      if (write !== undefined) byId.set(id, write);
    }
    this.#taken = this.#ledger.writes.length;
  }

  /** Absent for an Operator that is deleted at once. */
  async #definitionOf({ name, live, planned }: OperatorChange): Promise<SimulatedOperator | undefined> {
    const retracts = live?.metadata.finalizers?.includes(retractFinalizer) && live.spec.deletionPolicy === "Delete";
    const operator = planned ?? (retracts ? live : undefined);
    const definition =
      operator && (await simulated(this.#sandbox, { name, spec: operator.spec }, live, this.#settings));
    return definition && { ...definition, isDeleting: planned === undefined };
  }

  #commit(entry: Entry, causeFor: (operator: string) => Write | undefined): Write | undefined {
    const known = this.#ledger.overlay.layer.find(entry.resource, entry.ref);
    const [before, after] = [known ? known.object : entry.live, entry.object];
    const keys = ownerKeysOf(before, after);
    const name = keys.map((key) => this.#byOwnerKey.get(key)).find(Boolean) ?? String(this.#run.operatorNames[0]);
    const [by, cause] = [operatorNamed(name), causeFor(name)];
    const givesBack = keys.some((key) => after?.metadata.annotations?.[key] === undefined);
    const write = this.#ledger.commit(entry, { by, cause, givesBack, withoutBookkeeping: withoutOwnership });
    if (write === undefined) return undefined;
    this.#own.add(write);
    const object = plannedObjectOf(entry);
    const summary = `${titleOf(object)} loses its row in ${titleOf(by)}, and stays`;
    if (orphanedCount(after) > orphanedCount(before))
      this.#ledger.findings.add({ severity: "Attention", reason: "Orphaned", object, by, summary, cause: write });
    return write;
  }
}

function operatorNamed(name: string): PlannedObject {
  return plannedObjectOf({ resource: Operator, ref: { name } });
}
