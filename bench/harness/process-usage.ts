/** What a process has used, as Linux counts it. */
import { readFileSync } from "node:fs";

interface Running {
  readonly child: { readonly pid?: number };
}

/** From the text of `/proc/PID/status`. */
export function mebibytesIn(status: string, field: "VmRSS" | "VmHWM"): number {
  return Number(new RegExp(`^${field}:\\s+(\\d+) kB`, "m").exec(status)?.[1]) / 1024;
}

export function rssMiB({ child }: Running): number {
  return mebibytesIn(readFileSync(`/proc/${child.pid}/status`, "utf8"), "VmRSS");
}

export function peakMiB({ child }: Running): number {
  return mebibytesIn(readFileSync(`/proc/${child.pid}/status`, "utf8"), "VmHWM");
}

/** User and system time of all its threads, to the nearest 10 ms. */
export function cpuMs({ child }: Running): number {
  const fields = readFileSync(`/proc/${child.pid}/stat`, "utf8").replace(/.*\) /s, "").split(" ");
  return 10 * (Number(fields[11]) + Number(fields[12]));
}

/** Its requests to the API server so far, by the metric that Keelson and client-go share. */
export async function apiRequestCount({ port }: { readonly port: number }): Promise<number> {
  const text = await (await fetch(`http://127.0.0.1:${port}/metrics`)).text();
  return [...text.matchAll(/^rest_client_requests_total\S* (\S+)/gm)].reduce(
    (sum, [, count]) => sum + Number(count),
    0,
  );
}
