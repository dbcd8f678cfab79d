import { readFileSync } from "node:fs";

/** Prints a figure. A missed goal makes the run exit 1. */
export function report(what: string, figure: string, goal?: { readonly text: string; readonly met: boolean }): void {
  console.log(`  ${what}: ${figure}${goal ? ` (goal: ${goal.text}, ${goal.met ? "met" : "MISSED"})` : ""}`);
  if (goal?.met === false) process.exitCode = 1;
}

export function median(values: readonly number[]): number {
  return values.toSorted((left, right) => left - right)[Math.floor(values.length / 2)] ?? Number.NaN;
}

/** From the text of `/proc/PID/status`. */
export function rssMiB(status: string): number {
  return Number(/^VmRSS:\s+(\d+) kB/m.exec(status)?.[1]) / 1024;
}

export function rssOfProcessMiB(pid: number | undefined): number {
  return rssMiB(readFileSync(`/proc/${pid}/status`, "utf8"));
}
