import { isJsonObject, isList, type Json, type JsonObject } from "../../../../../formats/json.ts";
import { EvaluationError } from "../../api/errors.ts";
import type { Language } from "../../api/types.ts";
import { compileExpression } from "../../expressions/expression.ts";
import { setAt } from "../../expressions/paths/write.ts";
import type { Path } from "../../expressions/syntax/tree.ts";
import { typeOf } from "../../expressions/values/access.ts";
import { RowErrors } from "../state/row-errors.ts";
import { ordinal, tupleId } from "../state/row-ids.ts";
import { unsharedBytes } from "../state/size.ts";
import type { NodeContext, NodeOperator } from "../state/table.ts";

/** The children of a row are always numbered from 0 without a gap, so the table itself says how many it had. */
export function compileUnwind(path: Path, language: Language): (node: NodeContext) => NodeOperator {
  const read = compileExpression(path, language);
  const { unwindRenames } = language.dialect;
  const childId = (parent: string, index: number): string => tupleId([parent, ordinal(index)]);

  return ({ meter, table, location }) => {
    const rowErrors = new RowErrors(meter, location);
    const itemsOf = (row: JsonObject): readonly Json[] => {
      const list = read(row, meter.startEvaluation()) ?? [];
      if (!isList(list)) throw new EvaluationError(location, `needs a list, not ${typeOf(list)}`);
      return list;
    };
    return function* ([changes = []]) {
      for (const { id, value, origin } of changes) {
        try {
          const items = value === undefined ? [] : itemsOf(value);
          for (const [index, item] of items.entries()) {
            const unwound = setAt(value ?? {}, path, item, meter.refill()) as JsonObject;
            const child = unwindRenames ? renamed(unwound, index) : unwound;
            table.set(childId(id, index), child, origin, unsharedBytes(child, value, meter.refill(), location));
            if (meter.shouldPause()) yield;
          }
          for (let index = items.length; table.rows.has(childId(id, index)); index += 1) {
            table.delete(childId(id, index));
            if (meter.shouldPause()) yield;
          }
          rowErrors.clear(id);
        } catch (error) {
          rowErrors.record(id, origin, error);
        }
        if (meter.shouldPause()) yield;
      }
    };
  };
}

/** A row with no name yet, such as a joined one, is left for a later stage to name. */
function renamed(row: JsonObject, index: number): JsonObject {
  const { metadata } = row;
  if (!isJsonObject(metadata) || typeof metadata.name !== "string") return row;
  return { ...row, metadata: { ...metadata, name: `${metadata.name}-${index}` } };
}
