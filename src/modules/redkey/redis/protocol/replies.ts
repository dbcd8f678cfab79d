/** Converts RESP replies to typed values, and throws `UnreadableReply` for any other shape. */

/** A reply of an unexpected shape. It never quotes the reply, which may hold keys. */
export class UnreadableReply extends Error {
  override readonly name = "UnreadableReply";

  constructor(expected: string) {
    super(`cannot read the server's reply: expected ${expected}`);
  }
}

export function bytesOf(reply: unknown): Buffer {
  if (!Buffer.isBuffer(reply)) throw new UnreadableReply("a string");
  return reply;
}

export function textOf(reply: unknown): string {
  return bytesOf(reply).toString();
}

export function listOf(reply: unknown): readonly unknown[] {
  if (!Array.isArray(reply)) throw new UnreadableReply("a list");
  return reply;
}

/** From an integer reply, or from digits. */
export function countOf(reply: unknown): number {
  const digits = typeof reply === "string" || typeof reply === "number" || Buffer.isBuffer(reply) ? `${reply}` : "";
  if (!/^\d{1,20}$/.test(digits)) throw new UnreadableReply("a count");
  return Number(digits);
}

/** From a list in which names and values alternate. */
export function fieldsOf(reply: unknown): ReadonlyMap<string, unknown> {
  const list = listOf(reply);
  if (list.length % 2 !== 0) throw new UnreadableReply("names and values");
  const fields = new Map<string, unknown>();
  for (let index = 0; index < list.length; index += 2) fields.set(textOf(list[index]), list[index + 1]);
  return fields;
}

/** A server's message up to its first quotation, which is where it would repeat a key or a password. */
export function unquoted(message: string): string {
  return message.replace(/(,? with args beginning with|(^|[\s:=(])['"`]).*/s, "").slice(0, 300);
}
