import { cp } from "node:fs/promises";
import { join } from "node:path";
import { inRepository } from "../../../tools/common/paths.ts";
import { helm, type Scenario, scratchFolder } from "../cluster/cluster.ts";

/** A copy of the chart with its subchart built in, as the docs have users do it. */
export async function builtOpenfgaChart(afterAll: Scenario["onTestFinished"]): Promise<string> {
  const folder = await scratchFolder({ onTestFinished: afterAll });
  await cp(inRepository("charts"), folder, { recursive: true });
  await helm(["dependency", "update", "--skip-refresh", join(folder, "openfga")]);
  return join(folder, "openfga");
}
