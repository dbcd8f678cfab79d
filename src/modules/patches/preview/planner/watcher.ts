import { stringifyJson } from "../../../../formats/json.ts";
import { plannedObjectOf } from "../../../../runtime/plan/ledger.ts";
import type { Selection, Watcher } from "../../../../runtime/plan/watchers.ts";
import { isTemplated, parseEntries, type TemplateField } from "../../api/entry.ts";
import type { Patch } from "../../api/kind.ts";

/** `reads` has the sources and lookups, and the targets, which templates read too. */
export function watcherOf(patch: Patch): Watcher & { readonly sources: readonly Selection[] } {
  const { valid } = parseEntries(patch);
  const literal = (field: TemplateField): string | undefined =>
    isTemplated(field) ? undefined : field.source || undefined;
  const writes = valid.map(({ targets: { kind, namespace, name, labelSelector } }) => ({
    kind,
    namespace,
    name,
    labelSelector,
  }));
  const sources = valid.flatMap(({ sources, text }) => [
    ...sources.map(({ kind, namespace, name }) => ({ kind, namespace: literal(namespace), name: literal(name) })),
    ...[text, ...sources.flatMap(({ namespace, name }) => [namespace, name])].flatMap(({ source }) =>
      lookupsIn(source),
    ),
  ]);
  const text = stringifyJson(patch.spec ?? {});
  return { object: plannedObjectOf(patch), sources, reads: [...sources, ...writes], writes, text };
}

/** The kind of each lookup in a template. One whose kind is computed may read anything. */
export function lookupsIn(template: string): Selection[] {
  return [...template.matchAll(/\blookup\b(?:\s+"[^"]*"\s+"(\w+)")?/g)].map(([, kind]) => ({ kind }));
}
