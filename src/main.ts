#!/usr/bin/env node
import { runCommandLine } from "./cli/program.ts";

// A reader such as `head` may leave before the output ends.
process.stdout.on("error", (error: NodeJS.ErrnoException) => process.exit(error.code === "EPIPE" ? 0 : 2));
process.exitCode = await runCommandLine(process.argv[1] ?? "", process.argv.slice(2));
