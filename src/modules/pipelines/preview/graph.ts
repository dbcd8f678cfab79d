import type { ControllerLifecycle } from "../controller/batch-host/controller-lifecycle.ts";
import type { KindRef } from "../spec/parse.ts";
import { viewId } from "../views/store.ts";
import { describeKind } from "./explain.ts";

export interface Graph {
  readonly nodes: readonly {
    readonly id: string;
    readonly shape: "native" | "view" | "trigger" | "controller";
    readonly lines: readonly string[];
  }[];
  readonly edges: readonly { readonly from: string; readonly to: string; readonly label?: string }[];
}

/** A view is one node, which joins its writers to its readers. A native kind is one node as a source, another as a target. */
export function graphOf(controllers: readonly ControllerLifecycle[]): Graph {
  const nodes = new Map<string, Graph["nodes"][number]>();
  const edges: Graph["edges"][number][] = [];
  const node = (key: string, shape: Graph["nodes"][number]["shape"], lines: string[]): string => {
    const known = nodes.get(key) ?? { id: `n${nodes.size}`, shape, lines };
    nodes.set(key, known);
    return known.id;
  };
  const first = controllers[0]?.definition.name ?? "";
  const kindNode = (kindRef: KindRef, side: string): string =>
    node(kindRef.owner ? viewId(kindRef) : `${side} ${viewId(kindRef)}`, kindRef.owner ? "view" : "native", [
      describeKind(kindRef, first),
    ]);
  for (const [index, { config, instance, definition }] of controllers.entries()) {
    const branches = instance?.compiled.program?.branches ?? [];
    const stages = branches.map(({ inputs, output, stages: all }) => {
      const names = all.map(({ name }) => name).join(" → ");
      return branches.length > 1 ? `${inputs.join(", ")}: ${names} ⇒ ${output}` : names;
    });
    const sources = config.sources.map((source, at) => ({
      label: source.as,
      from:
        source.type === "Watcher"
          ? kindNode(source, "source")
          : node(`trigger ${index} ${at}`, "trigger", [source.type]),
    }));
    const name = definition.name === first ? config.name : `${config.name} of ${definition.name}`;
    const own = node(`controller ${index}`, "controller", [name, ...stages.filter(Boolean)]);
    edges.push(...sources.map((source) => ({ ...source, to: own })));
    edges.push(...config.targets.map((target) => ({ from: own, to: kindNode(target, "target"), label: target.type })));
  }
  return { nodes: [...nodes.values()], edges };
}

export function asMermaid({ nodes, edges }: Graph): string {
  // Escape names, so that they cannot be read as Mermaid or HTML syntax.
  const text = (line: string): string =>
    line.replace(/[^\p{L}\p{N} .,:@/→⇒_-]/gu, (character) => `#${character.codePointAt(0)};`);
  const brackets = { native: ["[(", ")]"], view: ["([", "])"], trigger: ["{{", "}}"], controller: ["[", "]"] } as const;
  return [
    "flowchart LR",
    ...nodes.map(
      ({ id, shape, lines }) => `  ${id}${brackets[shape][0]}"${lines.map(text).join("<br>")}"${brackets[shape][1]}`,
    ),
    ...edges.map(({ from, to, label }) => `  ${from} -->${label ? `|"${text(label)}"|` : ""} ${to}`),
  ].join("\n");
}

export function asDot({ nodes, edges }: Graph): string {
  const text = (line: string): string => line.replace(/[\\"]/g, "\\$&").replace(/\s/g, " ");
  const shapes = { native: "cylinder", view: "ellipse", trigger: "hexagon", controller: "box" };
  return [
    "digraph {",
    "  rankdir=LR",
    ...nodes.map(({ id, shape, lines }) => `  ${id} [shape=${shapes[shape]}, label="${lines.map(text).join("\\n")}"]`),
    ...edges.map(({ from, to, label }) => `  ${from} -> ${to}${label ? ` [label="${text(label)}"]` : ""}`),
    "}",
  ].join("\n");
}
