/** What can be read from the text of a CEL rule without parsing it. */
import type { CelRule } from "../../api/schema.ts";

export const ruleToken = /"""[\s\S]*?"""|'''[\s\S]*?'''|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|\/\/.*|\w+|\S/g;

export function ruleTokens(rule: string): string[] {
  return rule.match(ruleToken) ?? [];
}

/** Two spellings of one rule differ only in the space between its words. */
export function ruleKey({ rule, optionalOldSelf }: CelRule): string {
  return `${optionalOldSelf === true} ${ruleTokens(rule).join(" ")}`;
}

/** Matches string literals, comments and selected fields too, so that the word inside them is passed over. */
const oldSelfToken = /[rR]"[^"]*"|[rR]'[^']*'|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|\/\/.*|\.\s*\w+|\w+/g;

export function withoutOldSelf({ rule }: CelRule): string {
  return rule.includes("oldSelf")
    ? rule.replace(oldSelfToken, (token) => (token === "oldSelf" ? "self" : token))
    : rule;
}

export function isTransition(rule: CelRule): boolean {
  return withoutOldSelf(rule) !== rule.rule;
}
