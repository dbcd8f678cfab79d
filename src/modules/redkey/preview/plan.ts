/** The logic of `keelson redkey plan`. */

import type { JsonObject } from "../../../formats/json.ts";
import { isJsonObject } from "../../../formats/json.ts";
import type { Client } from "../../../kube/client/client.ts";
import { keyOf } from "../../../kube/objects/object.ts";
import type { Redkey } from "../api/kind.ts";
import type { Preview } from "./preview.ts";
import { preview } from "./preview.ts";
import { readPreviewInput } from "./read-input.ts";

export interface Manifest {
  readonly object: JsonObject;
  /** The file that it came from, for error messages. */
  readonly origin: string;
}

export type RedkeyPlan = { readonly redkey: string } & Preview;

/** Previews each of `redkeys`. A Secret that is among `manifests` is assumed to be applied with them. */
export async function planRedkeys(
  client: Client,
  redkeys: readonly Manifest[],
  manifests: readonly Manifest[],
  defaultNamespace: string,
): Promise<RedkeyPlan[]> {
  const secrets = manifests.flatMap(({ object: { kind, metadata } }) =>
    kind === "Secret" && isJsonObject(metadata) ? [metadata] : [],
  );
  const plans: RedkeyPlan[] = [];
  for (const { object, origin } of redkeys) {
    const { metadata } = object;
    if (!isJsonObject(metadata) || typeof metadata.name !== "string")
      throw new Error(`${origin}: the Redkey has no name`);
    const ref = { name: metadata.name, namespace: String(metadata.namespace || defaultNamespace) };
    const given = secrets.flatMap(({ name, namespace }) =>
      (namespace || defaultNamespace) === ref.namespace ? [String(name)] : [],
    );
    const input = await readPreviewInput(client, { ...object, metadata: ref } as unknown as Redkey, given);
    plans.push({ redkey: keyOf(ref), ...preview(input) });
  }
  return plans;
}
