/** Walks two schemas of one version together. An added or removed subtree is reported once, at its top. */

import { type Change, changeAt } from "../api/change.ts";
import { each, ownField, type SchemaPath } from "../api/path.ts";
import {
  childOf,
  childrenOf,
  empty,
  hasDefault,
  isEmbedded,
  mapValuesOf,
  preservesUnknownFields,
  resourceFields,
  type Schema,
  typeOf,
} from "../api/schema.ts";
import { diffConstraints } from "./constraints.ts";

interface Side {
  readonly schema: Schema;
  /** It keeps the keys that it does not declare, by its own flag or by that of the list that it is an item of. */
  readonly keeps: boolean;
}

const widenings = ["integer number", "integer int-or-string", "string int-or-string"];

export function diffSchemas(old: Schema, next: Schema): Change[] {
  const changes: Change[] = [];
  diffNodes(sideOf(old), sideOf(next), [], changes);
  return changes;
}

function sideOf(schema: Schema, isItemOfKept = false): Side {
  return { schema, keeps: isItemOfKept || preservesUnknownFields(schema) };
}

function diffNodes(old: Side, next: Side, at: SchemaPath, changes: Change[]): void {
  const [from, to] = [typeOf(old.schema), typeOf(next.schema)];
  if (from !== to) {
    const isWider = to === "any" || widenings.includes(`${from} ${to}`);
    const held = from === "object" || from === "array" || (from === "any" && old.keeps);
    const isLoss = held && !next.keeps && !(from === "any" && (to === "object" || to === "array"));
    const constraints = {
      type: next.schema.type,
      "x-kubernetes-int-or-string": next.schema["x-kubernetes-int-or-string"],
    };
    const severity = isLoss ? "loss" : isWider ? "warn" : "error";
    changes.push(
      changeAt(at, "type-changed", `type goes from ${from} to ${to}`, {
        severity,
        old: from,
        new: to,
        constraints,
      }),
    );
    if (isLoss) return;
  }
  changes.push(...diffConstraints(old.schema, next.schema, at));
  diffFields(old, next, at, changes);
  diffRequired(old.schema, next.schema, at, changes);
  diffUndeclared(old, next, at, changes);
  const [oldItems, nextItems] = [old.schema.items, next.schema.items];
  if (oldItems) diffNodes(sideOf(oldItems, old.keeps), sideOf(nextItems ?? empty, next.keeps), [...at, each], changes);
  else if (nextItems && old.keeps) changes.push(narrowed(sideOf(nextItems, next.keeps), [...at, each]));
}

function diffFields(old: Side, next: Side, at: SchemaPath, changes: Change[]): void {
  const isExempt = ({ schema }: Side, key: string): boolean =>
    (at.length === 0 || isEmbedded(schema)) && resourceFields.includes(key);
  for (const key of Object.keys({ ...old.schema.properties, ...next.schema.properties })) {
    const [from, to, here] = [
      ownField(old.schema.properties, key),
      ownField(next.schema.properties, key),
      [...at, key],
    ];
    if (isExempt(old, key) && isExempt(next, key)) {
      const bare = { type: key === "metadata" ? "object" : "string" };
      const found: Change[] = [];
      diffNodes(sideOf(from ?? bare, true), sideOf(to ?? bare, true), here, found);
      // The server keeps these whatever is declared, so a declaration can only constrain them.
      const constraining = found.filter(({ rule }) => rule !== "field-removed");
      changes.push(
        ...constraining.map((one): Change => (one.severity === "loss" ? { ...one, severity: "warn" } : one)),
      );
      continue;
    }
    const [before, after] = [from ?? mapValuesOf(old.schema), to ?? mapValuesOf(next.schema)];
    if (from && !to) {
      const isKept = after !== undefined || next.keeps || isExempt(next, key);
      const message = isKept
        ? "is no longer declared, though its value is kept"
        : "is no longer declared, so its value is dropped";
      changes.push(changeAt(here, "field-removed", message, { severity: isKept ? "warn" : "loss", old: typeOf(from) }));
    } else if (to && !before) {
      const wasKept = old.keeps || isExempt(old, key);
      changes.push(
        wasKept && constrains(to)
          ? narrowed(sideOf(to), here)
          : changeAt(here, "field-added", "is new", { new: typeOf(to) }),
      );
    }
    if (before && after) diffNodes(sideOf(before), sideOf(after), here, changes);
  }
}

function diffRequired(old: Schema, next: Schema, at: SchemaPath, changes: Change[]): void {
  for (const key of new Set(next.required)) {
    if (old.required?.includes(key)) continue;
    const severity = hasDefault(ownField(next.properties, key)) ? "warn" : "error";
    const added = changeAt([...at, key], "required-added", "is now required", { severity });
    changes.push({ ...added, probe: { at, constraints: { required: [key] } } });
  }
  for (const key of new Set(old.required)) {
    const isRemoved = ownField(old.properties, key) !== undefined && ownField(next.properties, key) === undefined;
    if (!next.required?.includes(key) && !isRemoved)
      changes.push(changeAt([...at, key], "loosened", "is no longer required"));
  }
}

/** The keys that neither side declares by name. */
function diffUndeclared(old: Side, next: Side, at: SchemaPath, changes: Change[]): void {
  const [from, to, values] = [mapValuesOf(old.schema), mapValuesOf(next.schema), [...at, each] as const];
  if (from && to) diffNodes(sideOf(from), sideOf(to), values, changes);
  else if (to && old.keeps && constrains(to)) changes.push(narrowed(sideOf(to), values));
  const holdsKeys = ["object", "any"].includes(typeOf(old.schema));
  const [kept, keeps] = [old.keeps || from !== undefined, next.keeps || to !== undefined];
  if (holdsKeys && kept && !keeps)
    changes.push(changeAt(at, "preserve-removed", "keys that are not declared are dropped"));
  if (holdsKeys && !kept && keeps) changes.push(changeAt(at, "loosened", "keys that are not declared are kept"));
  if (old.schema.additionalProperties !== false && next.schema.additionalProperties === false) {
    const constraints = {
      additionalProperties: false,
      properties: Object.fromEntries(Object.keys(next.schema.properties ?? {}).map((key) => [key, empty])),
    };
    changes.push(changeAt(at, "bound-tightened", "additionalProperties becomes false", { constraints }));
  }
  if (isEmbedded(old.schema) && !isEmbedded(next.schema)) {
    const metadata = childOf(next.schema, "metadata");
    const severity = next.keeps && !(metadata && prunes(sideOf(metadata))) ? "warn" : "loss";
    changes.push(changeAt(at, "preserve-removed", "is no longer an embedded resource", { severity }));
  } else if (!isEmbedded(old.schema) && isEmbedded(next.schema)) {
    const isAtRisk = (key: string): boolean => {
      const field = ownField(old.schema.properties, key);
      // An apiVersion or a kind that is not a string is dropped.
      return field !== undefined && (key === "metadata" || typeOf(field) !== "string");
    };
    const severity = kept || resourceFields.some(isAtRisk) ? "loss" : "error";
    const message = "becomes an embedded resource, which needs apiVersion and kind and keeps only standard metadata";
    changes.push(
      changeAt(at, "preserve-narrowed", message, { severity, constraints: { required: ["apiVersion", "kind"] } }),
    );
  }
}

/** A value that was preserved without a schema now has one. */
function narrowed(side: Side, at: SchemaPath): Change {
  const isLoss = prunes(side);
  const message = `was kept as it came, and now ${isLoss ? "loses what is not declared" : "must fit a schema"}`;
  return changeAt(at, "preserve-narrowed", message, {
    severity: isLoss ? "loss" : "error",
    new: typeOf(side.schema),
    constraints: side.schema,
  });
}

function constrains(schema: Schema): boolean {
  const harmless = ["description", "title", "nullable", "x-kubernetes-preserve-unknown-fields"];
  return (
    !preservesUnknownFields(schema) ||
    !schema.nullable ||
    Object.keys(schema).some((keyword) => !harmless.includes(keyword))
  );
}

/** Whether a value of the right type can lose anything. */
function prunes({ schema, keeps }: Side): boolean {
  const dropsKeys = ["object", "any"].includes(typeOf(schema)) && !keeps && mapValuesOf(schema) === undefined;
  return (
    dropsKeys ||
    isEmbedded(schema) ||
    childrenOf(schema).some(([, child]) => prunes(sideOf(child, keeps && child === schema.items)))
  );
}
