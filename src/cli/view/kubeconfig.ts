import { rm, writeFile } from "node:fs/promises";
import { messageOf } from "../../formats/text.ts";
import { aborted } from "../../kube/async/timing.ts";
import { relayViews, type ViewServerChoice } from "../../modules/pipelines/commands.ts";
import { printProgress, printText } from "../common/print.ts";

export function kubeconfig(file: string | undefined, flags: ViewServerChoice, stop: AbortSignal): Promise<void> {
  return relayViews(flags, stop, {
    onError: (message) => printProgress(`keelson: ${message}`),
    whileServing: async (url, text) => {
      if (file === undefined) printText(text);
      else await writeNew(file, text);
      printProgress(`Serving views at ${url} until interrupted${file ? `; use kubectl --kubeconfig ${file}` : ""}`);
      await aborted(stop);
      if (file !== undefined) await rm(file, { force: true });
    },
  });
}

/** Refuses an existing file: it may be the user's real kubeconfig, and it would keep its permissions. */
async function writeNew(file: string, text: string): Promise<void> {
  await writeFile(file, text, { mode: 0o600, flag: "wx" }).catch((cause: NodeJS.ErrnoException) => {
    const why = cause.code === "EEXIST" ? "it exists; remove it or name another file" : messageOf(cause);
    throw new Error(`cannot write ${file}: ${why}`, { cause });
  });
}
