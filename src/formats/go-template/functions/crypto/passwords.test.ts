import { createDecipheriv } from "node:crypto";
import { compare } from "bcryptjs";
import { expect, test } from "vitest";
import { parseTemplate } from "../../template.ts";

async function render(action: string): Promise<string> {
  return (await parseTemplate(`{{ ${action} }}`).render({})).text;
}

test("htpasswd gives the user and a freshly salted hash in Go's bcrypt variant", async () => {
  const [first, second] = await Promise.all([render('htpasswd "ann" "pässword"'), render('bcrypt "pässword"')]);

  expect(first).toMatch(/^ann:\$2a\$10\$.{53}$/);
  expect(first.slice(4)).not.toBe(second);
  expect(await compare("pässword", first.slice(4))).toBe(true);
});

test("encryptAES gives the vector and then AES-256-CBC under the padded password", async () => {
  const sealed = Buffer.from(await render('encryptAES "key" "sixteen bytes, é"'), "base64");

  const decipher = createDecipheriv("aes-256-cbc", "key".padEnd(32, "\0"), sealed.subarray(0, 16));

  expect(Buffer.concat([decipher.update(sealed.subarray(16)), decipher.final()]).toString()).toBe("sixteen bytes, é");
  expect(await render(`decryptAES "key" "${sealed.toString("base64")}"`)).toBe("sixteen bytes, é");
});

test("derivePassword follows the Master Password algorithm", async () => {
  expect(await render('derivePassword 1 "long" "password" "user" "example.com"')).toBe("ZedaFaxcZaso9*");
});
