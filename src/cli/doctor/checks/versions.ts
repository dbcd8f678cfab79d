import manifest from "../../../../package.json" with { type: "json" };
import type { Client } from "../../../kube/client/client.ts";
import { type Finding, fail, ok, warn } from "./finding.ts";
import type { Install } from "./install.ts";

export async function serverVersion(client: Client): Promise<string> {
  const answer = await client.request({ method: "GET", action: "read the API server's version", path: "/version" });
  return (answer as { gitVersion: string }).gitVersion;
}

export function checkVersions(server: string, installs: readonly Install[]): Finding[] {
  const isNewEnough = Number(/^v1\.(\d+)/.exec(server)?.[1] ?? 30) >= 30;
  const others = installs.filter(({ version }) => version !== undefined && version !== manifest.version);
  return [
    isNewEnough ? ok(`Kubernetes ${server}`) : fail(`Kubernetes ${server} is too old`, "Upgrade to 1.30 or later"),
    ...others.map(({ key, version }) =>
      warn(`${key} is ${version}, and this command is ${manifest.version}`, "Use a command of the operator's version"),
    ),
  ];
}
