/** What `@gather`, `@groupBy` and `@distinct` group by, and what each makes of a group. */
import type { Json, JsonObject } from "../../../../../formats/json.ts";
import type { Language } from "../../api/types.ts";
import { compileExpression } from "../../expressions/expression.ts";
import { setAt } from "../../expressions/paths/write.ts";
import type { Expression } from "../../expressions/syntax/tree.ts";
import { sortValues, valueKey } from "../../expressions/values/compare.ts";
import { charge, type EvalContext } from "../../expressions/values/context.ts";
import { locationOf, type Stage } from "../../plan/stages.ts";
import { byId, shorten } from "../state/row-ids.ts";
import { unsharedBytes } from "../state/size.ts";
import type { Contribution, Grouping, Member } from "./group.ts";

export function gatherGrouping(stage: Extract<Stage, { kind: "gather" }>, language: Language): Grouping {
  const location = locationOf(stage);
  const contribute = contributions(stage.key, stage.path, language);
  return {
    contribution(row, context): Contribution | undefined {
      const found = contribute(row, context);
      return found.key === null || found.value === null ? undefined : found;
    },
    build(members, context): JsonObject {
      const all = [...members];
      charge(context, all.length, location);
      const lowest = all.reduce((least, other) => (other.id < least.id ? other : least));
      const values = all.map(({ value }) => value);
      return setAt(lowest.row, stage.path, sortValues(values, context, location), context) as JsonObject;
    },
  };
}

/** Comparing whole rows is costly, so equal `documents` are collapsed only if a later stage reads them. */
export function groupByGrouping(
  stage: Extract<Stage, { kind: "groupBy" }>,
  readsDocuments: boolean,
  language: Language,
): Grouping {
  const location = locationOf(stage);
  const unique = (values: readonly Json[], context: EvalContext): Json[] => [
    ...new Map(values.map((value) => [shorten(valueKey(value, context, location)), value])).values(),
  ];
  return {
    contribution: contributions(stage.key, stage.value, language),
    build(members, context): JsonObject {
      const sorted = byValue([...members], context, location);
      const [values, documents] = [sorted.map(({ value }) => value), sorted.map(({ row }) => row)];
      return {
        key: sorted[0]?.key ?? null,
        values: stage.distinct ? unique(values, context) : values,
        documents: stage.distinct && readsDocuments ? unique(documents, context) : documents,
      };
    },
  };
}

export const distinctGrouping: Grouping = {
  contribution: (row) => ({ key: row, value: null, bytes: 0 }),
  build: ([member]) => member?.row ?? {},
};

function contributions(
  keyTree: Expression,
  valueTree: Expression,
  language: Language,
): (row: JsonObject, context: EvalContext) => Contribution {
  const [keyOf, itemOf] = [compileExpression(keyTree, language), compileExpression(valueTree, language)];
  const ownBytes = (value: Json, tree: Expression, context: EvalContext): number =>
    tree.kind === "path" ? 0 : unsharedBytes(value, undefined, context, tree.location);
  return (row, context) => {
    const [key, value] = [keyOf(row, context) ?? null, itemOf(row, context) ?? null];
    return { key, value, bytes: ownBytes(key, keyTree, context) + ownBytes(value, valueTree, context) };
  };
}

/** Members with equal values are in the order of their ids. */
function byValue(members: Member[], context: EvalContext, location: string): Member[] {
  charge(context, members.length, location);
  const values = members.sort(byId).map(({ value }) => value);
  const membersByValue = new Map<Json, Member[]>();
  for (const member of members.reverse()) {
    const others = membersByValue.get(member.value);
    if (others === undefined) membersByValue.set(member.value, [member]);
    else others.push(member);
  }
  return sortValues(values, context, location).flatMap((value) => membersByValue.get(value)?.pop() ?? []);
}
