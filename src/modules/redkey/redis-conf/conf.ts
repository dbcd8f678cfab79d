/** Renders redis.conf and the password file that it includes. */

import { isSharded } from "../api/features.ts";
import { authFolder, authKey, dataFolder, scratchFolder } from "../api/names.ts";
import { isEphemeral } from "../api/revision-spec.ts";
import type { RevisionSpec } from "../api/schema.ts";
import { confLinesOf, quoted } from "./syntax.ts";

const includeLine = `include ${authFolder}/${authKey}\n`;
const passwordLine = /^\s*(requirepass|masterauth)\s/i;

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
    ...(isSharded(spec) ? clustering : ["cluster-enabled no"]),
    ...(isEphemeral(spec) ? ["appendonly no", 'save ""'] : ["appendonly yes"]),
    ...(spec.redisConfig ? [spec.redisConfig.replace(/\n$/, "")] : []),
    includeLine,
  ].join("\n");
}

/** Replaces the password lines of a file, Keelson's or Redkey Operator's, with `lines`. */
export function withAuthLines(conf: string, lines = includeLine): string {
  const kept = conf.split("\n").filter((line) => `${line}\n` !== includeLine && !passwordLine.test(line));
  return `${kept.join("\n").replace(/\n$/, "")}\n${lines}`;
}

/** Redkey Operator keeps the password in the file itself. */
export function passwordInConf(conf: string): string | undefined {
  const word = confLinesOf(conf).findLast(({ words }) => words?.[0] === "requirepass")?.words?.[1];
  return word ? Buffer.from(word, "latin1").toString() : undefined;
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
