import { dirname } from "node:path";

/** One file's import of another, both as paths from the repository's root. */
export interface Import {
  readonly from: string;
  readonly to: string;
}

/**
 * Cycles among folders, each as the imports that make it. A folder counts together with all that is below it, and the
 * files directly in a folder count as one more folder beside its subfolders.
 */
export function folderCycles(imports: readonly Import[]): Import[][] {
  const edges = new Map<string, Map<string, Import>>();
  for (const one of imports) {
    const [from, to] = [dirname(one.from).split("/"), dirname(one.to).split("/")];
    if (from.join() === to.join()) continue;
    const depth = [...from, ""].findIndex((name, index) => name !== to[index]) + 1;
    const [source = "", target = ""] = [from, to].map((path) => path.slice(0, depth).join("/"));
    edges.set(source, (edges.get(source) ?? new Map()).set(target, one));
  }

  const cycles: Import[][] = [];
  const finished = new Set<string>();
  const visit = (folder: string, folders: readonly string[], steps: readonly Import[]): void => {
    if (folders.includes(folder)) cycles.push(steps.slice(folders.indexOf(folder)));
    if (folders.includes(folder) || finished.has(folder)) return;
    for (const [next, step] of edges.get(folder) ?? []) visit(next, [...folders, folder], [...steps, step]);
    finished.add(folder);
  };
  for (const folder of edges.keys()) visit(folder, [], []);
  return cycles;
}
