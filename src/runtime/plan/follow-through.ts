import type { Ledger } from "./ledger.ts";
import type { Planner } from "./planner.ts";
import { unforeseeableAnswers, type Watcher } from "./watchers.ts";

const maxRounds = 30;

/** Lets the planners answer the ledger's writes, and each other's, and then report. Resolves to all their watchers. */
export async function followThrough(ledger: Ledger, planners: readonly Planner[]): Promise<Watcher[]> {
  const run = async ({ assumption }: Planner, work: () => Promise<void> | undefined): Promise<void> => {
    const size = (): number => ledger.writes.length + ledger.findings.size;
    const before = size();
    await work();
    if (assumption !== undefined && size() > before) ledger.findings.add(assumption);
  };

  const answered = new Map(planners.map((planner) => [planner, 0]));
  const isSettled = (): boolean => [...answered.values()].every((count) => count === ledger.writes.length);
  for (let round = 0; round < maxRounds && !isSettled(); round += 1) {
    for (const [planner, count] of answered) {
      const writes = ledger.writes.slice(count);
      answered.set(planner, ledger.writes.length);
      if (writes.length > 0) await run(planner, () => planner.answer?.(ledger, writes));
    }
  }
  if (!isSettled()) ledger.gaps.add(`Patches and pipelines still answer each other after ${maxRounds} rounds`);

  const watchers: Watcher[] = [];
  for (const planner of planners) {
    await run(planner, () => planner.assess?.(ledger));
    if (ledger.writes.length > 0) watchers.push(...((await planner.watchers?.(ledger)) ?? []));
  }
  for (const finding of unforeseeableAnswers(ledger, watchers)) ledger.findings.add(finding);
  return watchers;
}
