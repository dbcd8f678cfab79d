/** Samples the heap. Its size just after a garbage collection shows a slow leak that RSS would hide. */
import { pause } from "../../../src/kube/async/timing.ts";
import type { LoggingProcess } from "../../support/common/processes.ts";
import { metricValue } from "../../support/runtime/runtime.ts";

/** In MiB, twice a second until `signal` aborts. A frozen process answers when it wakes. */
export async function heapSamples(operator: LoggingProcess, signal: AbortSignal): Promise<number[]> {
  const { port } = await operator.logged("listening", { server: "metrics" });
  const samples: number[] = [];
  while (!signal.aborted) {
    // On waking, the process may close a connection that was idle when it froze.
    const answer = await fetch(`http://127.0.0.1:${port}/metrics`).catch(() => undefined);
    if (answer?.ok) samples.push(metricValue(await answer.text(), "nodejs_heap_size_used_bytes") / 2 ** 20);
    await pause(500, signal);
  }
  return samples;
}

export function minimumOfEachPart(samples: readonly number[], parts: number): number[] {
  const size = samples.length / parts;
  return Array.from({ length: parts }, (_, part) => Math.min(...samples.slice(part * size, (part + 1) * size)));
}
