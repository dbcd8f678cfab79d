import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, test } from "vitest";
import { bundle } from "./bundle.ts";
import { attempt } from "./common/shell.ts";

test("two entries that share @peculiar/x509 each load on their own", { timeout: 60_000 }, async (t) => {
  const folder = await mkdtemp(join(tmpdir(), "keelson-bundle-"));
  t.onTestFinished(() => rm(folder, { recursive: true }));
  const entries = {
    webhook: "src/runtime/certificates/issue.ts",
    template: "src/formats/go-template/functions/crypto/x509.ts",
  };
  await bundle(entries, folder);
  for (const name of Object.keys(entries))
    expect(await attempt(process.execPath, [join(folder, `${name}.js`)])).toMatchObject({ code: 0, stderr: "" });
});
