import { join } from "node:path";
import { unpackDebian } from "./debian.ts";

/** Debian's, because conda-forge's has no promtool. */
export async function prometheusPrograms(signal?: AbortSignal): Promise<{ prometheus: string; promtool: string }> {
  const bin = join(await unpackDebian(["prometheus"], signal), "usr/bin");
  return { prometheus: join(bin, "prometheus"), promtool: join(bin, "promtool") };
}
