/** A plan as a tree of text, for a terminal or for a pull request's comment. */
import { escapeControls, headBytes } from "../../formats/text.ts";
import type { Plan, PlanStep, Severity } from "../../runtime/plan/plan.ts";
import { type Colour, paint } from "../common/print.ts";

const labels: Readonly<Record<Severity, readonly [string, Colour?]>> = {
  DataLoss: ["DATA LOSS", "red"],
  Refused: ["REFUSED", "red"],
  Unverified: ["UNVERIFIED", "yellow"],
  Attention: ["attention", "bold"],
  Change: ["change"],
};
const labelWidth = 12;
const maxDetails = 20;
/** GitHub refuses a comment of more than 65,536 characters. */
const maxCommentBytes = 60_000;
const maxLineBytes = 2000;

interface Line {
  readonly severity?: Severity;
  readonly text: string;
}

export function printPlan(plan: Plan): void {
  const lines = linesOf(plan).map(
    (line) => paint(labelOf(line), line.severity && labels[line.severity][1]) + line.text,
  );
  const colour = ({ Safe: "green", Unsafe: "red", Unverified: "yellow" } as const)[plan.verdict];
  const verdict = `${paint(plan.verdict, colour)}: ${plan.summary}`;
  process.stdout.write(`${[...lines, ...(lines.length > 0 ? [""] : []), verdict].join("\n")}\n`);
}

/** Users' text is only ever inside the code block, where nothing is markup, a link or a mention. */
export function planAsMarkdown(plan: Plan): string {
  const heading = `**Keelson plan: ${plan.verdict}.** ${plan.summary}.`;
  const all = linesOf(plan).map((line) => labelOf(line) + line.text);
  if (all.length === 0) return heading;
  let bytes = 0;
  const lines = all.filter((line) => {
    bytes += Buffer.byteLength(line) + 1;
    return bytes <= maxCommentBytes;
  });
  const longest = Math.max(2, ...lines.flatMap((line) => line.match(/`+/g) ?? []).map((run) => run.length));
  const fence = "`".repeat(longest + 1);
  const cut = all.length - lines.length;
  const rest =
    cut > 0 ? ["", `${cut} more lines do not fit in a comment. The worst come first, and \`-o json\` has all.`] : [];
  return [heading, "", `${fence}text`, ...lines, fence, ...rest].join("\n");
}

function labelOf({ severity }: Line): string {
  return (severity ? labels[severity][0] : "").padEnd(labelWidth);
}

function linesOf({ changes }: Plan): Line[] {
  return changes.flatMap((step) => linesOfStep(step, "", ""));
}

/** `branch` starts the step's own line, and `trunk` each line beneath it. */
function linesOfStep(
  { severity, summary, origin, details, consequences }: PlanStep,
  branch: string,
  trunk: string,
): Line[] {
  const more = details.length - maxDetails;
  const shown = [...details.slice(0, maxDetails), ...(more > 0 ? [`and ${more} more; -o json lists all`] : [])];
  return [
    { severity, text: branch + oneLine(origin ? `${summary} (${origin})` : summary) },
    ...shown.map((line) => ({ text: `${trunk}${consequences.length > 0 ? "│" : " "}   ${oneLine(line)}` })),
    ...consequences.flatMap((step, index) =>
      index === consequences.length - 1
        ? linesOfStep(step, `${trunk}└─ `, `${trunk}   `)
        : linesOfStep(step, `${trunk}├─ `, `${trunk}│  `),
    ),
  ];
}

/** A line break in a user's text must not start what looks like another step. */
function oneLine(text: string): string {
  return headBytes(escapeControls(text.replace(/\s*[\n\r\u2028\u2029]\s*/g, " ")), maxLineBytes);
}
