/** How controllers depend on each other through views. */

import type { ControllerConfig, KindRef } from "../../spec/parse.ts";
import { viewId } from "../../views/store.ts";

export interface GraphNode {
  readonly views: Pick<ControllerConfig, "viewsRead" | "viewsWritten">;
  mayFill(target: KindRef, isEmpty: (view: KindRef) => boolean): boolean;
}

export interface GraphPosition<T> {
  /** The controllers connected to this one through views. Writers come before readers, except in cycles. */
  readonly group: readonly T[];
  /** This controller, and each one whose rows can reach it. */
  readonly upstream: readonly T[];
  /** The views that the upstream controllers read or write. */
  readonly views: readonly KindRef[];
  /** An upstream controller reads an input view: one that stays empty after a restart, until a user fills it. */
  readonly hasInputView: boolean;
}

export function positionsOf<T extends GraphNode>(nodes: readonly T[]): Map<T, GraphPosition<T>> {
  const [writers, users] = [new Map<string, T[]>(), new Map<string, T[]>()];
  const note = (table: Map<string, T[]>, kindRef: KindRef, node: T): unknown =>
    table.get(viewId(kindRef))?.push(node) ?? table.set(viewId(kindRef), [node]);
  const viewsOf = ({ views }: T): KindRef[] => [...views.viewsRead, ...views.viewsWritten];
  for (const node of nodes) {
    for (const kindRef of node.views.viewsWritten) note(writers, kindRef, node);
    for (const kindRef of viewsOf(node)) note(users, kindRef, node);
  }
  const filled = filledViews(nodes);
  const producersOf = (node: T): T[] => node.views.viewsRead.flatMap((kindRef) => writers.get(viewId(kindRef)) ?? []);

  const groups = new Map<T, readonly T[]>();
  const positions = new Map<T, GraphPosition<T>>();
  for (const node of nodes) {
    if (!groups.has(node)) {
      const members = reachable(node, (one) => viewsOf(one).flatMap((kindRef) => users.get(viewId(kindRef)) ?? []));
      const group = inOrder(
        nodes.filter((one) => members.has(one)),
        producersOf,
      );
      for (const member of group) groups.set(member, group);
    }
    const upstream = [...reachable(node, producersOf)];
    positions.set(node, {
      upstream,
      group: groups.get(node) ?? [node],
      views: upstream.flatMap(viewsOf),
      hasInputView: upstream.some(({ views }) => views.viewsRead.some((kindRef) => !filled.has(viewId(kindRef)))),
    });
  }
  return positions;
}

/** The views that Updaters can fill when all views start empty. A cycle of views does not fill itself. */
function filledViews(nodes: readonly GraphNode[]): Set<string> {
  const filled = new Set<string>();
  const isEmpty = (view: KindRef): boolean => !filled.has(viewId(view));
  const updaters = nodes.flatMap((node) =>
    node.views.viewsWritten.filter(({ isPatcher }) => !isPatcher).map((view) => ({ node, view })),
  );
  for (let before = -1; before !== filled.size; ) {
    before = filled.size;
    for (const { node, view } of updaters) if (isEmpty(view) && node.mayFill(view, isEmpty)) filled.add(viewId(view));
  }
  return filled;
}

function reachable<T>(start: T, next: (node: T) => readonly T[]): Set<T> {
  const found = new Set([start]);
  for (const node of found) for (const other of next(node)) found.add(other);
  return found;
}

function inOrder<T>(nodes: readonly T[], before: (node: T) => readonly T[]): T[] {
  const [seen, order] = [new Set<T>(), [] as T[]];
  const visit = (node: T): void => {
    if (seen.has(node)) return;
    seen.add(node);
    for (const earlier of before(node)) visit(earlier);
    order.push(node);
  };
  for (const node of nodes) visit(node);
  return order;
}
