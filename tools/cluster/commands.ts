/** Runs kubectl and Helm against a test cluster. */

import { inRepository } from "../common/paths.ts";
import { type RunOptions, run } from "../common/shell.ts";
import type { ImageNames } from "../image/names.ts";
import { packages } from "../pinned-programs/catalog.ts";
import { program } from "../pinned-programs/install.ts";

export type Command = (args: readonly string[], options?: RunOptions) => Promise<string>;

/** The pinned kubectl and Helm, pointed at one cluster. */
export async function commandsFor(
  kubeconfig: string,
  signal?: AbortSignal,
): Promise<{ kubectl: Command; helm: Command }> {
  // Left to itself, kubectl keeps a folder in the user's home for every throwaway cluster that it has seen.
  const env = { KUBECONFIG: kubeconfig, KUBECACHEDIR: inRepository("build/kube-cache") };
  const command =
    (path: string): Command =>
    (args, options) =>
      run(path, args, { signal, cwd: inRepository("."), ...options, env });
  return {
    kubectl: command(await program(packages.kubectl, signal)),
    helm: command(await program(packages.helm, signal)),
  };
}

/** Installs Keelson's CRDs unless the cluster has them, and waits until they are served. */
export async function installCrds(kubeconfig: string, signal?: AbortSignal): Promise<void> {
  const { helm, kubectl } = await commandsFor(kubeconfig, signal);
  const input = await helm(["template", "keelson-crds", "charts/keelson-crds"]);
  const present = await kubectl(["get", "--ignore-not-found", "-o=name", "-f", "-"], { input });
  if (present === "") await helm(["install", "keelson-crds", "charts/keelson-crds", "--namespace=default"]);
  await kubectl(["wait", "--for=condition=Established", "-f", "-"], { input });
}

/** Helm's flags for running the operator's image. */
export function operatorValues({ operator }: ImageNames): string[] {
  return [`--set-string=image.repository=${operator.repository},image.tag=${operator.tag}`];
}

/** Helm's flags for running the example app's images. */
export function notesValues({ notes, postgres }: ImageNames): string[] {
  return [`--set-string=image.repository=${notes},postgres.image=${postgres}`];
}
