import type { ClusterChoice } from "../../kube/config/locate.ts";
import { diffPatches } from "../../modules/patches/commands.ts";
import { connected } from "../common/connected.ts";
import { printProgress, printText } from "../common/print.ts";
import { readManifests } from "../input/files.ts";

interface Flags extends ClusterChoice {
  readonly filename?: readonly string[];
  readonly namespace?: string;
  readonly showSecrets?: boolean;
}

export async function diff(name: string | undefined, flags: Flags): Promise<void> {
  const { filename, showSecrets = false } = flags;
  if ((name === undefined) === (filename === undefined)) throw new Error("give either the name of a Patch or -f");
  const manifests = await readManifests(filename ?? []);
  await connected(flags, async (client, namespace) => {
    const seen = new Set<string>();
    for await (const { type, text } of await diffPatches(client, { namespace, name, manifests, showSecrets })) {
      if (type === "write" || type === "skipped") printText(text);
      else printProgress(type === "failure" ? `keelson: ${text}` : text);
      seen.add(type);
    }
    process.exitCode = seen.has("failure") ? 2 : seen.has("write") ? 1 : 0;
  });
}
