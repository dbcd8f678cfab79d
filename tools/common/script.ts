import { setMaxListeners } from "node:events";
import { messageOf } from "../../src/formats/text.ts";
import { progress } from "./shell.ts";

/** Runs a tool's `main`. Ctrl-C aborts its signal and lets it clean up; an error is one line. */
export async function script(main: (signal: AbortSignal) => Promise<void>): Promise<void> {
  const interrupted = new AbortController();
  setMaxListeners(0, interrupted.signal);
  // npm forwards the signal that the terminal already sent, so a second signal must not end the clean-up.
  for (const name of ["SIGINT", "SIGTERM", "SIGHUP"])
    process.on(name, () => interrupted.abort(new Error("interrupted")));
  try {
    await main(interrupted.signal);
  } catch (error) {
    progress(interrupted.signal.aborted ? "Interrupted." : `Error: ${messageOf(error)}`);
    process.exitCode = interrupted.signal.aborted ? 130 : 1;
  }
}
