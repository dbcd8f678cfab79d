/** Tells from two schemas alone whether any object has to be read to look for pruned values. */
import {
  childOf,
  empty,
  isEmbedded,
  mapValuesOf,
  preservesUnknownFields,
  resourceFields,
  type Schema,
  undeclared,
} from "../api/schema.ts";

/**
 * False only if no object that was read under `old` loses a value under `next`. Types play no part, as pruning goes by
 * the type of the value, and a stored value may be older than the type in its schema.
 */
export function canPrune(old: Schema, next: Schema): boolean {
  return inFields(old, preservesUnknownFields(old), next, preservesUnknownFields(next), true);
}

/** A list's items inherit `x-kubernetes-preserve-unknown-fields`, so whether keys are kept is passed down. */
function inValue(old: Schema, wasItemOfKept: boolean, next: Schema, isItemOfKept: boolean): boolean {
  const [kept, keeps] = [wasItemOfKept || preservesUnknownFields(old), isItemOfKept || preservesUnknownFields(next)];
  if (isEmbedded(old) !== isEmbedded(next) || inFields(old, kept, next, keeps, isEmbedded(old))) return true;
  return old.items || next.items ? inValue(old.items ?? empty, kept, next.items ?? empty, keeps) : kept && !keeps;
}

function inFields(old: Schema, kept: boolean, next: Schema, keeps: boolean, isResource: boolean): boolean {
  const keepsNull = (parent: Schema, field: Schema): boolean =>
    field.nullable === true || (field === empty && mapValuesOf(parent) === empty);
  const loses = (declared: Schema | undefined, to: Schema | undefined): boolean => {
    const from = declared ?? (kept ? undeclared : undefined);
    if (from === undefined) return false;
    if (to === undefined) return !keeps;
    return (keepsNull(old, from) && !keepsNull(next, to)) || inValue(from, false, to, false);
  };
  return (
    loses(mapValuesOf(old), mapValuesOf(next)) ||
    Object.keys({ ...old.properties, ...next.properties }).some(
      (key) => !(isResource && resourceFields.includes(key)) && loses(childOf(old, key), childOf(next, key)),
    )
  );
}
