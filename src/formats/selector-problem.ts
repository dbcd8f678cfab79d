import { isLabelValue, isQualifiedName } from "./names.ts";
import { type LabelSelector, requirementsOf } from "./selector.ts";

/** The first thing that an API server would refuse in a selector. A selector for annotations may have any values. */
export function selectorProblem(selector: LabelSelector, forLabels = true): string | undefined {
  for (const { key, operator, values = [] } of requirementsOf(selector)) {
    const [name, takesValues] = [JSON.stringify(key), operator === "In" || operator === "NotIn"];
    if (!isQualifiedName(key)) return `${name} is not a valid key`;
    if (!takesValues && operator !== "Exists" && operator !== "DoesNotExist")
      return `${name} has operator ${JSON.stringify(operator)}; use In, NotIn, Exists or DoesNotExist`;
    if (takesValues !== values.length > 0)
      return `${name} with ${operator} ${takesValues ? "needs" : "takes no"} values`;
    if (forLabels && !values.every(isLabelValue)) return `${name} has a value that no label can have`;
  }
  return undefined;
}
