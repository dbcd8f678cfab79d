import { expect, test } from "vitest";
import { parseConfigError } from "./config-set.ts";

const failed = (directive: string, reason: string): string =>
  `ERR CONFIG SET failed (possibly related to argument '${directive}') - ${reason}`;

test.each([
  failed("tls-key-file-pass", "cannot use hun ter"),
  failed("tls-port", "cannot open the key with hun\nter"),
  "ERR CONFIG SET failed - cannot use 'hun ter'",
])("a password is not repeated from %j", (text) => {
  const result = parseConfigError(text, [["tls-key-file-pass", "hun\nter"]]);

  expect(result?.is).toBe("rejected");
  expect(JSON.stringify(result)).not.toContain("hun");
});

test("a busy server has given no verdict", () => {
  expect(parseConfigError("BUSY Redis is busy running a script.", [["maxmemory", "1gb"]])).toBeUndefined();
});
