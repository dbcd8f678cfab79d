/**
 * Node.js allocates a buffer for each read from a socket, and V8 frees those only when it collects its young generation.
 * A transfer makes so little other garbage that some 40 MiB of them would pile up first. So it asks for that
 * collection, which is short because little in the young generation is alive.
 */
import { setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";

type Collect = (options: { readonly type: "minor" }) => void;

const collectEveryBytes = 2 * 2 ** 20;
let spentBytes = 0;
let collect: Collect | undefined;

export function noteSpentBuffer(bytes: number): void {
  spentBytes += bytes;
  if (spentBytes < collectEveryBytes) return;
  spentBytes = 0;
  collect ??= findCollector();
  collect({ type: "minor" });
}

/** The flag affects only contexts that are made while it is set. If V8 ignores it, the buffers are freed later. */
function findCollector(): Collect {
  setFlagsFromString("--expose-gc");
  const found: Collect | undefined = runInNewContext("globalThis.gc");
  setFlagsFromString("--no-expose-gc");
  return found ?? (() => {});
}
