/** `keelson crd check`: what `apply` and the Helm upgrade would do to the objects in the cluster. */

import type { Client } from "../../../kube/client/client.ts";
import { mergeReports, type Severity, type Waiver } from "../api/finding.ts";
import type { InputReader } from "../api/input.ts";
import type { CheckOptions } from "../check/objects.ts";
import { checkDefinition, checkUpdate } from "../check/update.ts";
import { type Checked, exitCodeOf } from "../decide/stop.ts";
import { previewRelease, type ReleaseOptions } from "./release.ts";

export interface CheckCommandOptions extends ReleaseOptions, CheckOptions {
  readonly waivers: readonly Waiver[];
  readonly failOn: Severity;
}

export async function check(client: Client, read: InputReader, options: CheckCommandOptions): Promise<Checked> {
  const { crds, services, release } = await previewRelease(client, read, { ...options, command: "check" });
  const withServices = { ...options, services };
  const reports = [release.report];
  for (const crd of crds)
    reports.push(await checkUpdate(client, await checkDefinition(client, crd, withServices), withServices));
  const report = mergeReports(reports, options.waivers);
  return { report, exitCode: exitCodeOf(report, options.failOn) };
}
