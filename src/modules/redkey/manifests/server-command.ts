/** How the server's container is started. An override's own command is left as it is. */
import { isList, type JsonObject } from "../../../formats/json.ts";
import { announcesAddresses, isSharded } from "../api/features.ts";
import {
  announceFolder,
  confFolder,
  confKey,
  nextStartAnnotation,
  nextStartVariable,
  podNameVariable,
  scratchFolder,
} from "../api/names.ts";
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
  const needsNewFile = keepsScratch && isEphemeral(spec) && isSharded(spec);
  const options = [
    ...(needsNewFile ? ["--cluster-config-file", `${scratchFolder}/nodes$(${nextStartVariable}).conf`] : []),
    // A pattern, so that a pod with no file yet still starts.
    ...(announcesAddresses(spec) ? ["--include", `${announceFolder}/$(${podNameVariable}).*`] : []),
    ...(isList(fields.args) ? fields.args : []),
  ];
  const variable = (name: string, fieldPath: string): JsonObject => ({ name, valueFrom: { fieldRef: { fieldPath } } });
  const variables = [
    ...(needsNewFile ? [variable(nextStartVariable, `metadata.annotations['${nextStartAnnotation}']`)] : []),
    ...(announcesAddresses(spec) ? [variable(podNameVariable, "metadata.name")] : []),
  ];
  const env = variables.length > 0 && { env: [...itemsAt(server, "env"), ...variables] };
  // The official entrypoint loads Redis 8's modules, which fails if the config loads one too.
  const usesEntrypoint =
    officialRedis.test(String(fields.image)) && valueIn(spec.redisConfig ?? "", "loadmodule") === undefined;
  if (usesEntrypoint) return { ...fields, ...env, args: [conf, ...options] };
  return { ...fields, ...env, command: ["redis-server", conf], ...(options.length > 0 && { args: options }) };
}
