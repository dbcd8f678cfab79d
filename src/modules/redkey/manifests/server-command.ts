/** How the server's container is started. An override's own command is left as it is. */
import { isList, type JsonObject } from "../../../formats/json.ts";
import { confFolder, confKey, nextStartAnnotation, nextStartVariable, scratchFolder } from "../api/names.ts";
import { isEphemeral } from "../api/revision-spec.ts";
import type { RevisionSpec } from "../api/schema.ts";
import { valueIn } from "../redis-conf/change.ts";
import { itemsAt, type OverrideNode } from "./override.ts";

/** Under its own name or a mirror's. */
const officialRedis = /^((index\.)?docker\.io\/|(.+\/)?library\/)?redis(:[^/]*|@[^/]*)?$/;

/** `keepsScratch`: the scratch folder is a volume, and so outlives the container. */
export function withServerCommand(server: OverrideNode, spec: RevisionSpec, keepsScratch: boolean): JsonObject {
  const { fields } = server;
  if (fields.command !== undefined) return fields;
  const conf = `${confFolder}/${confKey}`;
  // With its old nodes.conf, a server that has lost its keys would claim its slots again.
  const needsNewFile = keepsScratch && isEphemeral(spec) && spec.mode !== "standalone";
  const options = [
    ...(needsNewFile ? ["--cluster-config-file", `${scratchFolder}/nodes$(${nextStartVariable}).conf`] : []),
    ...(isList(fields.args) ? fields.args : []),
  ];
  const fieldRef = { fieldPath: `metadata.annotations['${nextStartAnnotation}']` };
  const env = needsNewFile && {
    env: [...itemsAt(server, "env"), { name: nextStartVariable, valueFrom: { fieldRef } }],
  };
  // The official entrypoint loads Redis 8's modules, which fails if the config loads one too.
  const usesEntrypoint =
    officialRedis.test(String(fields.image)) && valueIn(spec.redisConfig ?? "", "loadmodule") === undefined;
  if (usesEntrypoint) return { ...fields, ...env, args: [conf, ...options] };
  return { ...fields, ...env, command: ["redis-server", conf], ...(options.length > 0 && { args: options }) };
}
