/** Draws an Operator's graph. dagre places the boxes, whose sizes follow from their text in a fixed-width font. */
import { Graph, layout } from "@dagrejs/dagre";
import type { VNode } from "preact";
import { useMemo } from "preact/hooks";
import type { ControllerDetail, EdgeDetail, OperatorDetail } from "../../../../modules/pipelines/commands.ts";
import { toneOf } from "../common/badge.tsx";
import { counted, spaced } from "../common/format.ts";

interface Line {
  readonly left: string;
  readonly right?: string;
  readonly isFailing?: boolean;
}

interface Placed {
  readonly width: number;
  readonly height: number;
  readonly x?: number;
  readonly y?: number;
}

interface Box extends Placed {
  readonly kind: string;
  readonly title: string;
  readonly lines: readonly Line[];
}

interface Arrow extends Placed {
  readonly texts: readonly string[];
  readonly points?: readonly { readonly x: number; readonly y: number }[];
}

const [characterWidth, lineHeight, titleHeight, padding] = [7.3, 21, 34, 12];
const captions = { native: "objects", view: "in memory", trigger: "trigger" };

function controllerLines({ state, errors, stages }: ControllerDetail): Line[] {
  const ofStages = stages.map(({ name, rows, errors }) => ({
    left: name,
    right: [errors > 0 && counted(errors, "error"), rows !== undefined && counted(rows, "row")]
      .filter(Boolean)
      .join(", "),
    isFailing: errors > 0,
  }));
  // The status keeps at most ten errors.
  const total = errors.length >= 10 ? "10+ errors" : counted(errors.length, "error");
  const isToldByStages = stages.reduce((sum, stage) => sum + stage.errors, 0) === errors.length && errors.length < 10;
  return state === "Ready" || (state === "Failing" && isToldByStages)
    ? ofStages
    : [...ofStages, { left: spaced(state), right: errors.length > 0 ? total : "", isFailing: errors.length > 0 }];
}

function boxOf({ id, shape, lines: [title = ""] }: OperatorDetail["nodes"][number], data: OperatorDetail): Box {
  const controller = data.controllers.find((one) => one.id === id);
  const lines: Line[] = controller
    ? controllerLines(controller)
    : shape === "controller"
      ? []
      : [{ left: captions[shape] }];
  const lengths = [title.length, ...lines.map(({ left, right = "" }) => left.length + right.length + 2)];
  return {
    kind: controller ? `controller ${toneOf(controller.state)}` : shape,
    title,
    lines,
    width: Math.max(...lengths) * characterWidth + 2 * padding,
    height: titleHeight + lines.length * lineHeight + (controller ? 8 : 0),
  };
}

function arrowOf({ label, objects }: EdgeDetail): Arrow {
  const texts = [
    label ?? [],
    objects === undefined ? [] : objects.is === "read" ? counted(objects.value, "object") : objects.is,
  ].flat();
  return {
    texts,
    width: Math.max(0, ...texts.map(({ length }) => length)) * characterWidth,
    height: texts.length * 32,
  };
}

/** dagre writes the positions into the boxes and arrows that it is given. */
function place(data: OperatorDetail): { boxes: Box[]; arrows: Arrow[]; width: number; height: number } {
  const graph = new Graph({ multigraph: true });
  graph.setGraph({ rankdir: "LR", nodesep: 24, ranksep: 36, marginx: 16, marginy: 20 });
  const boxes = data.nodes.map((node) => {
    const box = boxOf(node, data);
    graph.setNode(node.id, box);
    return box;
  });
  const arrows = data.edges.map((edge, index) => {
    const arrow = { ...arrowOf(edge), labelpos: "c" };
    graph.setEdge(edge.from, edge.to, arrow, String(index));
    return arrow;
  });
  layout(graph);
  const { width = 0, height = 0 } = graph.graph();
  return { boxes, arrows, width, height };
}

function curveThrough(points: NonNullable<Arrow["points"]>): string {
  return points
    .map(({ x, y }, index) => {
      const from = points[index - 1];
      return from === undefined ? `M${x} ${y}` : `C${(from.x + x) / 2} ${from.y} ${(from.x + x) / 2} ${y} ${x} ${y}`;
    })
    .join("");
}

export function OperatorGraph({ data }: { readonly data: OperatorDetail }): VNode {
  const { boxes, arrows, width, height } = useMemo(() => place(data), [data]);
  return (
    <div class="scrolls canvas">
      <svg class="graph" width={width} height={height} role="img" aria-label="Sources, controllers and targets">
        <marker id="head" viewBox="0 0 8 8" refX="8" refY="4" markerWidth="6" markerHeight="6" orient="auto">
          <path d="M0 0L8 4L0 8z" />
        </marker>
        {arrows.map(({ points = [], texts, x = 0, y = 0 }) => (
          <g key={curveThrough(points)} class="arrow">
            <path d={curveThrough(points)} marker-end="url(#head)" />
            {texts.map((text, index) => (
              <text key={text} x={x} y={y - 7 + 22 * index}>
                {text}
              </text>
            ))}
          </g>
        ))}
        {boxes.map((box) => (
          <DrawnBox key={`${box.x} ${box.y}`} box={box} />
        ))}
      </svg>
    </div>
  );
}

function DrawnBox({ box: { kind, title, lines, width, height, x = 0, y = 0 } }: { readonly box: Box }): VNode {
  const isController = kind.startsWith("controller");
  const top = isController ? titleHeight + 17 : titleHeight + 7;
  return (
    <g class={`box ${kind}`} transform={`translate(${x - width / 2} ${y - height / 2})`}>
      <rect width={width} height={height} rx={8} />
      {isController && lines.length > 0 && <path d={`M0 ${titleHeight}H${width}`} />}
      <text class="title" x={padding} y={22}>
        {title}
      </text>
      {lines.map(({ left, right, isFailing }, index) => (
        <g key={`${top + index * lineHeight}`} class={isFailing ? "failing" : undefined}>
          <text x={padding} y={top + index * lineHeight}>
            {left}
          </text>
          <text class="count" x={width - padding} y={top + index * lineHeight}>
            {right}
          </text>
        </g>
      ))}
    </g>
  );
}
