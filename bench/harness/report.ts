/** Prints a figure. A missed goal makes the run exit 1. */
export function report(what: string, figure: string, goal?: { readonly text: string; readonly met: boolean }): void {
  console.log(`  ${what}: ${figure}${goal ? ` (goal: ${goal.text}, ${goal.met ? "met" : "MISSED"})` : ""}`);
  if (goal?.met === false) process.exitCode = 1;
}

export interface RatioGoal {
  readonly is: "at most" | "at least";
  readonly ratio: number;
}

/** Prints the median of one ratio from each run, with their range. The goal is for the median. */
export function reportRatios(what: string, ratios: readonly number[], goal?: RatioGoal): void {
  const middle = median(ratios);
  const range = `${rounded(Math.min(...ratios))} to ${rounded(Math.max(...ratios))} in ${ratios.length} runs`;
  const met = goal?.is === "at most" ? middle <= goal.ratio : middle >= (goal?.ratio ?? 0);
  report(what, `${rounded(middle)} times, ${range}`, goal && { text: `${goal.is} ${goal.ratio}`, met });
}

/** Ours over theirs, run by run. */
export function ratiosOf<T>(ours: readonly T[], theirs: readonly T[], figure: (run: T) => number): number[] {
  return theirs.map((run, index) => figure(ours[index] as T) / figure(run));
}

/** The median of each figure of these runs. */
export function mediansOf<T extends Record<keyof T, number>>(runs: readonly T[]): T {
  const figures = Object.keys(runs[0] ?? {}) as (keyof T)[];
  return Object.fromEntries(figures.map((figure) => [figure, median(runs.map((run) => run[figure]))])) as T;
}

/** To three digits. */
export function rounded(value: number): string {
  return value.toLocaleString("en", { maximumSignificantDigits: 3 });
}

/** Reports how a figure grows with ten times the size. `work` is the expected factor, and 20% is allowed for noise. */
export function reportGrowth(what: string, unit: string, small: number, large: number, work = 10): void {
  report(`ten times the size, ${what}`, `${rounded(large)} ${unit}, ${rounded(large / small)} times as much`, {
    text: `about ${work} at most`,
    met: large / small <= 1.2 * work,
  });
}

export function quantile(values: readonly number[], share: number): number {
  return values.toSorted((left, right) => left - right)[Math.floor(values.length * share)] ?? Number.NaN;
}

export function median(values: readonly number[]): number {
  return quantile(values, 0.5);
}

export async function seconds(work: () => unknown): Promise<number> {
  const startMs = performance.now();
  await work();
  return (performance.now() - startMs) / 1000;
}
