/** The operators that give at most one row for each row. */
import { isJsonObject, type JsonObject } from "../../../../../formats/json.ts";
import { EvaluationError, RowLimitError } from "../../api/errors.ts";
import { typeOf } from "../../expressions/values/access.ts";
import type { EvalContext } from "../../expressions/values/context.ts";
import { RowErrors } from "../state/row-errors.ts";
import { ordinal, tupleId } from "../state/row-ids.ts";
import { fitsAsJson, unsharedBytes } from "../state/size.ts";
import type { NodeContext, NodeOperator } from "../state/table.ts";

/** Gives `undefined` to drop the row. */
export type Transform = (row: JsonObject, context: EvalContext) => JsonObject | undefined;

export function perRow({ meter, table, location }: NodeContext, transform: Transform): NodeOperator {
  const rowErrors = new RowErrors(meter, location);
  return function* ([changes = []]) {
    for (const { id, value, origin } of changes) {
      try {
        const output = value === undefined ? undefined : transform(value, meter.startEvaluation());
        if (output === undefined) table.delete(id);
        else table.set(id, output, origin, unsharedBytes(output, value, meter.refill(), location));
        rowErrors.clear(id);
      } catch (error) {
        rowErrors.record(id, origin, error);
        table.dropIfStub(id);
      }
      if (meter.shouldPause()) yield;
    }
  };
}

export function unionOf({ meter, table }: NodeContext): NodeOperator {
  return function* (inputs) {
    for (const [index, changes] of inputs.entries()) {
      for (const { id, value, origin } of changes) {
        const own = tupleId([ordinal(index), id]);
        if (value === undefined) table.delete(own);
        else table.set(own, value, origin, 0);
        if (meter.shouldPause()) yield;
      }
    }
  };
}

/** Fails a row that cannot be written as a Kubernetes object. */
export function checkOutputRow(location: string, outputBytes: number): Transform {
  return (row) => {
    const { name, namespace } = isJsonObject(row.metadata) ? row.metadata : ({} as JsonObject);
    if (typeof name !== "string" || name === "") {
      const found = name === "" ? "empty" : name === undefined ? "missing" : typeOf(name);
      throw new EvaluationError(location, `a final row needs a string at metadata.name, but it is ${found}`);
    }
    if (!fitsAsJson(row, outputBytes, location))
      throw new RowLimitError(location, `the final row is larger than ${outputBytes} bytes`);
    if (namespace === undefined || typeof namespace === "string") return row;
    if (namespace !== null)
      throw new EvaluationError(
        location,
        `a final row's metadata.namespace must be a string, not ${typeOf(namespace)}`,
      );
    // Copying the namespace of a cluster-scoped object gives null.
    const { namespace: _, ...metadata } = row.metadata as JsonObject;
    return { ...row, metadata };
  };
}
