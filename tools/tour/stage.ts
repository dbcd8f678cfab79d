import { escapeControls } from "../../src/formats/text.ts";
import type { Client } from "../../src/kube/client.ts";
import type { Command } from "../cluster/commands.ts";
import type { ImageNames } from "../image/names.ts";

/** What each step of the tour works with. */
export interface Stage {
  readonly namespace: string;
  readonly images: ImageNames;
  readonly client: Client;
  readonly signal: AbortSignal;
  /** Prints the command as a user would type it, and runs it with `unshown` added. */
  helm(args: readonly string[], unshown?: readonly string[]): Promise<void>;
  /** Prints the command and its output. */
  kubectl(args: readonly string[]): Promise<string>;
}

export interface TourStep {
  readonly title: string;
  play(stage: Stage): Promise<void>;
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

export function narrated(
  { helm, kubectl }: { helm: Command; kubectl: Command },
  namespace: string,
): Pick<Stage, "helm" | "kubectl"> {
  const show = (words: readonly string[]): void => {
    console.log(`   ${styled(36, `$ ${words.map((word) => (/[\s*{]/.test(word) ? `'${word}'` : word)).join(" ")}`)}`);
  };
  return {
    helm: async (args, unshown = []): Promise<void> => {
      show(["helm", ...args]);
      await helm(["--namespace", namespace, ...args, ...unshown]);
    },
    kubectl: async (args): Promise<string> => {
      show(["kubectl", ...args]);
      const output = await kubectl(["--namespace", namespace, ...args]);
      say(output);
      return output;
    },
  };
}
