import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import open from "open";
import { aborted } from "../../../kube/async/timing.ts";

/**
 * Opens `url` in the user's browser. Other users of the machine can read a command line, so the browser is given a file
 * that only this user can read, and that leads on to `url`. The file is removed when `signal` aborts.
 */
export async function openBrowser(url: string, signal: AbortSignal): Promise<void> {
  const folder = await mkdtemp(join(tmpdir(), "keelson-ui-"));
  try {
    const file = join(folder, "open.html");
    const page = `<!doctype html><title>Keelson</title><meta http-equiv="refresh" content="0;url=${url}">\n`;
    await writeFile(file, page, { mode: 0o600 });
    await open(file);
    await aborted(signal);
  } finally {
    await rm(folder, { recursive: true, force: true });
  }
}
