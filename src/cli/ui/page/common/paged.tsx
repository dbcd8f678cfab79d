import type { ComponentChildren, VNode } from "preact";
import { setParameters, useLocation } from "./location.ts";

interface PagedProps<T> {
  readonly items: readonly T[];
  readonly size: number;
  /** The parameter of the address that holds the page's number. */
  readonly parameter: string;
  readonly children: (items: readonly T[]) => ComponentChildren;
}

/** Draws at most `size` items, so that the work of an update does not grow with the cluster. */
export function Paged<T>({ items, size, parameter, children }: PagedProps<T>): VNode {
  const last = Math.max(1, Math.ceil(items.length / size));
  const asked = Number.parseInt(useLocation().searchParams.get(parameter) ?? "", 10) || 1;
  const page = Math.min(Math.max(1, asked), last);
  const [start, end] = [(page - 1) * size, Math.min(page * size, items.length)];
  const turn = (label: string, to: number): VNode => (
    // A button that became disabled would lose the keyboard's focus.
    <button
      type="button"
      aria-disabled={to < 1 || to > last}
      onClick={() => to >= 1 && to <= last && setParameters({ [parameter]: to === 1 ? "" : String(to) })}
    >
      {label}
    </button>
  );
  return (
    <>
      {children(items.slice(start, end))}
      {last > 1 && (
        <div class="pager">
          <span class="muted">
            {(start + 1).toLocaleString("en")}–{end.toLocaleString("en")} of {items.length.toLocaleString("en")}
          </span>
          {turn("Previous", page - 1)}
          {turn("Next", page + 1)}
        </div>
      )}
    </>
  );
}
