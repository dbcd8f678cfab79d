import { randomBytes } from "node:crypto";
import { hashText } from "../../../formats/hash.ts";
import { messageOf } from "../../../formats/text.ts";
import { ignoring } from "../../../kube/errors.ts";
import { Secret } from "../../../kube/objects/kinds.ts";
import { keyOf } from "../../../kube/objects/object.ts";
import type { Connection } from "./cluster.ts";

export const digestKeyLabel = "keelson.dev/digest-key";

/** The HMAC key for digests of Secret values, for a library's Operator, which has no UID. It is kept in a Secret. */
export async function storedDigestKey(operator: string, { client, namespace }: Connection): Promise<string> {
  const ref = { namespace, name: `keelson-digest-key-${hashText(operator, 16)}` };
  try {
    const data = { key: randomBytes(32).toString("base64") };
    const secret =
      (await client.get(Secret, ref)) ??
      (await client
        .create(Secret, { metadata: { ...ref, labels: { [digestKeyLabel]: "true" } }, data })
        .catch(ignoring(409))) ??
      (await client.get(Secret, ref));
    if (!secret?.data?.key) throw new Error("it has no key; delete it to have another made");
    return secret.data.key;
  } catch (cause) {
    const what = `Operator ${operator} writes Secrets, so it keeps a key in Secret ${keyOf(ref)}`;
    throw new Error(`${what}, whose namespace the option namespace sets: ${messageOf(cause)}`, { cause });
  }
}
