/** The blocks that pages are made of. */
import type { ComponentChildren, VNode } from "preact";
import type { Readable, Unreadable } from "../../../../runtime/status/detail.ts";
import type { Health } from "../../../../runtime/status/health.ts";
import { pathOf } from "../../api/route.ts";
import { Advice } from "./advice.tsx";
import { Badge, Sign, type Tone, toneOf } from "./badge.tsx";

interface Parent {
  readonly children?: ComponentChildren;
}

export function Card({ title, aside, children }: Parent & { title: string; aside?: ComponentChildren }): VNode {
  return (
    <section class="card" aria-label={title}>
      <header>
        <h2>{title}</h2>
        {aside && <span class="muted">{aside}</span>}
      </header>
      {children}
    </section>
  );
}

export function Empty({ children }: Parent): VNode {
  return <p class="empty">{children}</p>;
}

export function Notice({ tone, title, children }: Parent & { tone: Tone; title: string }): VNode {
  return (
    <div class={`notice ${tone}`}>
      <Sign tone={tone} />
      <div>
        <strong>{title}</strong> <span class="message">{children}</span>
      </div>
    </div>
  );
}

export function NotShown({ why: { is, message } }: { readonly why: Unreadable }): VNode {
  return (
    <Notice tone={is === "forbidden" ? "warn" : "plain"} title={is === "forbidden" ? "Forbidden." : "Not found."}>
      {message}
    </Notice>
  );
}

interface ListedProps<T> {
  readonly read: Readable<readonly T[]>;
  readonly empty: string;
  readonly children: (items: readonly T[]) => VNode;
}

/** A list that tells apart having no items from not being readable. */
export function Listed<T>({ read, empty, children }: ListedProps<T>): VNode {
  if (read.is !== "read") return <NotShown why={read} />;
  return read.value.length === 0 ? <Empty>{empty}</Empty> : children(read.value);
}

export function Table({ headings, children }: Parent & { headings: readonly string[] }): VNode {
  return (
    <div class="scrolls">
      <table>
        <thead>
          <tr>
            {headings.map((heading) => (
              <th key={heading} scope="col">
                {heading}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>{children}</tbody>
      </table>
    </div>
  );
}

/** An object's name, as a link if its kind has a page. */
export function ObjectName({ object }: { readonly object: Parameters<typeof pathOf>[0] }): VNode {
  const href = pathOf(object);
  return href === undefined ? (
    <span class="name">{object.name}</span>
  ) : (
    <a class="name" href={href}>
      {object.name}
    </a>
  );
}

interface SummaryProps {
  readonly health: Health;
  /** A fact with no value is left out. */
  readonly facts: Readonly<Record<string, ComponentChildren>>;
}

/** The top of an object's page: its health, what to do, and a few facts. */
export function Summary({ health: { state, reason, message, fix }, facts }: SummaryProps): VNode {
  return (
    <section class={`card summary ${toneOf(state)}`} aria-label="Health">
      <div class="padded">
        <p class="line">
          <Badge word={state} />
          {reason !== state && <strong>{reason}</strong>}
        </p>
        {message && <p class="message">{message}</p>}
        {state !== "Ready" && <Advice text={fix} />}
      </div>
      <dl class="facts">
        {Object.entries(facts)
          .filter(([, value]) => value)
          .map(([label, value]) => (
            <div key={label}>
              <dt>{label}</dt>
              <dd>{value}</dd>
            </div>
          ))}
      </dl>
    </section>
  );
}
