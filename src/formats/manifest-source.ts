import type { Json } from "./json.ts";

/** One text of manifests: a file, a pipe, or what kustomize or Helm made of a folder. */
export interface Source {
  /** For messages. */
  readonly name: string;
  /** `file` was named by the user, and `folder` is a file that was found in one. `crds` is a chart's `crds/` alone. */
  readonly from: "file" | "folder" | "pipe" | "kustomization" | "chart" | "crds";
  /**
   * Set if the source lies in the folder of a kustomization that does not list it. With `mayDiffer`, an object of the
   * same name in a build wins over this one, and a difference is no error.
   */
  readonly unlisted?: { readonly mayDiffer: boolean };
  readonly text: string;
  readonly documents: readonly { readonly value: Json; readonly line: number }[];
}
