import { escapeControls } from "../../src/formats/text.ts";
import type { Client } from "../../src/kube/client/client.ts";
import type { Command } from "../cluster/commands.ts";
import { inRepository } from "../common/paths.ts";
import { attempt } from "../common/shell.ts";
import type { ImageNames } from "../image/names.ts";

/** What each step of the tour works with. */
export interface TourContext {
  readonly namespace: string;
  readonly images: ImageNames;
  /** On a user's own cluster, the tour installs nothing that acts beyond its namespace. */
  readonly cluster: "existing" | "with pods" | "without pods";
  readonly client: Client;
  readonly signal: AbortSignal;
  /** Prints the command as a user would type it, and runs it with `hiddenArgs` added. */
  helm(args: readonly string[], hiddenArgs?: readonly string[]): Promise<void>;
  /** Prints the command and its output. */
  kubectl(args: readonly string[]): Promise<string>;
  /** The same for the command line, whose exit codes 1 and 3 are findings and not failures. */
  keelson(args: readonly string[]): Promise<string>;
  /** Pipes `helm template` with these arguments into `keelson plan`. */
  plan(args: readonly string[], hiddenArgs: readonly string[]): Promise<string>;
}

export interface TourStep {
  readonly title: string;
  run(tour: TourContext): Promise<void>;
}

function styled(code: number, text: string): string {
  return process.stdout.isTTY && !process.env.NO_COLOR ? `\u001b[${code}m${text}\u001b[0m` : text;
}

export function heading(text: string): void {
  console.log(`\n${styled(1, text)}`);
}

export function say(text: string): void {
  console.log(escapeControls(text).trimEnd().replace(/^/gm, "   "));
}

export function echoingCommands(
  { helm, kubectl }: { helm: Command; kubectl: Command },
  namespace: string,
  kubeconfig: string,
): Pick<TourContext, "helm" | "kubectl" | "keelson" | "plan"> {
  const show = (words: readonly string[]): void => {
    console.log(`   ${styled(36, `$ ${words.map((word) => (/[\s*{]/.test(word) ? `'${word}'` : word)).join(" ")}`)}`);
  };
  const keelson = async (args: readonly string[], input?: string): Promise<string> => {
    const options = { cwd: inRepository("."), env: { KUBECONFIG: kubeconfig }, input };
    const { code, stdout, stderr } = await attempt(process.execPath, [inRepository("dist/main.js"), ...args], options);
    if (code === null || code === 2) throw new Error(`keelson ${args.join(" ")} failed: ${stderr.trim()}`);
    say(stdout);
    return stdout;
  };
  return {
    helm: async (args, hiddenArgs = []): Promise<void> => {
      show(["helm", ...args]);
      await helm(["--namespace", namespace, ...args, ...hiddenArgs]);
    },
    kubectl: async (args): Promise<string> => {
      show(["kubectl", ...args]);
      // A manifest that names its own namespace would be refused with another.
      const output = await kubectl(args.includes("-f") ? args : ["--namespace", namespace, ...args]);
      say(output);
      return output;
    },
    keelson: (args): Promise<string> => {
      show(["keelson", ...args]);
      return keelson(args);
    },
    plan: async (args, hiddenArgs): Promise<string> => {
      show(["helm", "template", ...args, "|", "keelson", "plan", "-f", "-"]);
      const rendered = await helm(["template", "--namespace", namespace, ...args, ...hiddenArgs]);
      return keelson(["plan", "--namespace", namespace, "-f", "-"], rendered);
    },
  };
}
