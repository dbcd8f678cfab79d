/** A plan, as a tree from each change to its consequences. The plan comes sorted, the worst first. */
import type { VNode } from "preact";
import { useState } from "preact/hooks";
import type { PlanStep } from "../../../../runtime/plan/plan.ts";
import type { PlanPage } from "../../api/snapshot.ts";
import { Badge, toneOf } from "../common/badge.tsx";
import { counted, spaced } from "../common/format.ts";
import { Card, Empty, Notice } from "../common/layout.tsx";
import { Paged } from "../common/paged.tsx";

const batchSize = 20;
/** A step with more consequences than this, or this far down, starts closed. That bounds what is drawn at first. */
const [maxOpenConsequences, maxOpenDepth] = [8, 4];
const lineClasses: Readonly<Record<string, string>> = { "+ ": "good", "- ": "bad", "~ ": "busy" };

export function PlanView({ data }: { readonly data: PlanPage }): VNode {
  const { verdict, summary, changes, unchanged, areManifestsReread } = data;
  return (
    <>
      <section class={`card summary ${toneOf(verdict)}`} aria-label="Verdict">
        <p class="padded line">
          <Badge word={verdict} />
          <strong class="message">{summary}</strong>
        </p>
      </section>
      {!areManifestsReread && (
        <Notice tone="plain" title="The manifests were read once, at the start.">
          Some came from a pipe or a URL. Start keelson ui again after you edit them.
        </Notice>
      )}
      <Card title="Changes" aside={`${counted(changes.length, "change")}, ${counted(unchanged, "manifest")} unchanged`}>
        {changes.length === 0 && <Empty>The manifests change nothing.</Empty>}
        <Paged items={changes} size={batchSize} parameter="page">
          {(page) => (
            <ul class="rows">
              {page.map((step) => (
                <Step key={step.summary} step={step} depth={0} />
              ))}
            </ul>
          )}
        </Paged>
      </Card>
    </>
  );
}

function Step({ step, depth }: { readonly step: PlanStep; readonly depth: number }): VNode {
  const { severity, worst, summary, origin, details, consequences } = step;
  const [isOpen, setOpen] = useState(depth < maxOpenDepth && consequences.length <= maxOpenConsequences);
  const [limit, setLimit] = useState(batchSize);
  const line = (
    <span class="line">
      <Badge word={severity} />
      <span class={depth === 0 ? "message name" : "message"}>{summary}</span>
      {worst !== severity && !(isOpen && worst === "Attention") && (
        <Badge word={worst} label={`Leads to: ${spaced(worst).toLowerCase()}`} />
      )}
      <span class="grows" />
      {!isOpen && consequences.length > 0 && <span class="muted">{counted(consequences.length, "consequence")}</span>}
      {origin && <code class="muted">{origin}</code>}
    </span>
  );
  if (details.length + consequences.length === 0) return <li class="step leaf">{line}</li>;
  return (
    <li class="step">
      <details open={isOpen} onToggle={(event) => setOpen(event.currentTarget.open)}>
        <summary>{line}</summary>
        {isOpen && details.length > 0 && (
          <div class="branch">
            <pre class="details">
              {details.map((text) => (
                <span key={text} class={lineClasses[text.slice(0, 2)]}>{`${text}\n`}</span>
              ))}
            </pre>
          </div>
        )}
        {isOpen && consequences.length > 0 && (
          <ul class="tree">
            {consequences.slice(0, limit).map((one) => (
              <Step key={one.summary} step={one} depth={depth + 1} />
            ))}
            {consequences.length > limit && (
              <li class="step leaf">
                <button type="button" onClick={() => setLimit(limit + 5 * batchSize)}>
                  Show more of the other {consequences.length - limit}
                </button>
              </li>
            )}
          </ul>
        )}
      </details>
    </li>
  );
}
