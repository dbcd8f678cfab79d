import type { RevisionSpec } from "../api.ts";
import { quoted } from "./conf-syntax.ts";
import { authFolder, authKey, dataFolder, scratchFolder } from "./layout.ts";
import { isEphemeral } from "./revision-spec.ts";

export { type ConfigChange, configChange } from "./conf-change.ts";
export { configProblem } from "./conf-problem.ts";

/** The server takes the last value of a directive, so the user's lines beat ours and the password beats both. */
export function redisConf(spec: RevisionSpec): string {
  const folder = isEphemeral(spec) ? scratchFolder : dataFolder;
  const clustering = [
    "cluster-enabled yes",
    "cluster-node-timeout 5000",
    "cluster-require-full-coverage no",
    "cluster-allow-reads-when-down yes",
    "cluster-allow-replica-migration no",
    `cluster-config-file ${folder}/nodes.conf`,
  ];
  return [
    `dir ${folder}`,
    ...(spec.mode === "standalone" ? ["cluster-enabled no"] : clustering),
    ...(isEphemeral(spec) ? ["appendonly no", 'save ""'] : ["appendonly yes"]),
    ...(spec.redisConfig ? [spec.redisConfig.replace(/\n$/, "")] : []),
    `include ${authFolder}/${authKey}\n`,
  ].join("\n");
}

/**
 * The file that redis.conf includes; always ASCII. A string stands for its UTF-8 bytes, as it does to the client, so
 * pass a Secret's own bytes if they may not be UTF-8. To the server an empty password is no password.
 */
export function authConf(password: string | Uint8Array | undefined): string {
  if (password === undefined) return "# No password is set.\n";
  const word = quoted(typeof password === "string" ? Buffer.from(password) : password);
  return `requirepass ${word}\nmasterauth ${word}\n`;
}
