import { isJsonObject, type JsonObject } from "../../formats/json.ts";

/** For an object or a kind. Other API groups may have a kind of the same name. */
export function isSecret(what: { readonly apiVersion?: unknown; readonly kind?: unknown } | undefined): boolean {
  return what?.apiVersion === "v1" && what.kind === "Secret";
}

/** As the server would store it. A null stays one, as in a patch; any other value is left for the server to refuse. */
export function withStringDataEncoded(secret: JsonObject): JsonObject {
  const { stringData, ...rest } = secret;
  const texts = isJsonObject(stringData) ? Object.entries(stringData) : undefined;
  if (!texts?.every(([, text]) => typeof text === "string" || text === null)) return secret;
  const encoded = texts.map(([key, text]) => [
    key,
    text === null ? null : Buffer.from(String(text)).toString("base64"),
  ]);
  return { ...rest, data: { ...(isJsonObject(secret.data) && secret.data), ...Object.fromEntries(encoded) } };
}

/** Whether an object's name holds one of these values of Secrets. A very short one counts only as the whole name. */
export function isMadeFromValue(name: string, values: readonly string[]): boolean {
  return values.some((value) => (value.length < 4 ? name === value.toLowerCase() : name.includes(value.toLowerCase())));
}
