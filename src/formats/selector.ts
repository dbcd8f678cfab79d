/** Label selectors: matching, and converting to and from the `labelSelector` query parameter. */
export type Labels = Readonly<Record<string, string>>;

export interface Requirement {
  readonly key: string;
  /** `In`, `NotIn`, `Exists` or `DoesNotExist`. */
  readonly operator: string;
  readonly values?: readonly string[];
}

export interface LabelSelector {
  readonly matchLabels?: Labels;
  readonly matchExpressions?: readonly Requirement[];
}

export function requirementsOf({ matchLabels = {}, matchExpressions = [] }: LabelSelector): Requirement[] {
  const equalities = Object.entries(matchLabels).map(([key, value]) => ({ key, operator: "In", values: [value] }));
  return [...equalities, ...matchExpressions];
}

/** An empty selector matches everything. */
export function matchesSelector(selector: LabelSelector, labels: Labels = {}): boolean {
  return requirementsOf(selector).every(({ key, operator, values = [] }) => {
    const value = Object.hasOwn(labels, key) ? labels[key] : undefined;
    switch (operator) {
      case "In":
        return value !== undefined && values.includes(value);
      case "NotIn":
        return value === undefined || !values.includes(value);
      case "Exists":
        return value !== undefined;
      case "DoesNotExist":
        return value === undefined;
      default:
        throw unknownOperator(key, operator);
    }
  });
}

/** The `labelSelector` query for `selector`. Selectors that differ only in order give the same text. */
export function selectorText(selector: LabelSelector): string {
  const terms = requirementsOf(selector).map(({ key, operator, values = [] }) => {
    // These would end the term early and so change what is selected.
    const unsafe = [key, ...values].find((text) => /[\s,()=!<>]/.test(text));
    if (unsafe !== undefined) throw new Error(`${JSON.stringify(unsafe)} cannot be part of a label selector`);
    const set = `(${values.toSorted().join(",")})`;
    switch (operator) {
      case "In":
        return values.length === 1 ? `${key}=${values[0]}` : `${key} in ${set}`;
      case "NotIn":
        return `${key} notin ${set}`;
      case "Exists":
        return key;
      case "DoesNotExist":
        return `!${key}`;
      default:
        throw unknownOperator(key, operator);
    }
  });
  return terms.sort().join(",");
}

/** Reads a `labelSelector` query. Keys and values may be ones that Kubernetes would refuse; `<` and `>` are not read. */
export function parseSelector(text: string): LabelSelector {
  if (text.trim() === "") return {};
  const terms = [""];
  for (const piece of text.match(/\([^()]*\)|[^,(]+|./gs) ?? []) {
    if (piece === ",") terms.push("");
    else terms[terms.length - 1] += piece;
  }
  return { matchExpressions: terms.map((term) => parseRequirement(term.trim().replace(/\s+/g, " "))) };
}

function parseRequirement(term: string): Requirement {
  const [, absent, bare] = /^(! ?)?([^ ,()=!<>]+)$/.exec(term) ?? [];
  if (bare !== undefined) return { key: bare, operator: absent ? "DoesNotExist" : "Exists" };
  const [, key, operator, list = ""] =
    /^([^ ,()=!<>]+) ?(!=|==?) ?([^ ,()=!<>]*)$/.exec(term) ??
    /^([^ ,()=!<>]+) (in|notin) ?\(([^()=!<>]*)\)$/.exec(term) ??
    [];
  const values = list.split(",").map((value) => value.trim());
  if (key === undefined || values.some((value) => value.includes(" "))) {
    throw new Error(`${JSON.stringify(term)} is no label selector; use k=v, k!=v, k in (v,w), k notin (v,w), k or !k`);
  }
  return { key, operator: operator === "!=" || operator === "notin" ? "NotIn" : "In", values };
}

function unknownOperator(key: string, operator: string): Error {
  return new Error(`the selector on "${key}" has operator "${operator}"; use In, NotIn, Exists or DoesNotExist`);
}
