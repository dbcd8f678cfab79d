/** Stops the CEL library from converting strings that the API server refuses, such as `duration('')`. */

import { ownField } from "../../api/path.ts";
import { ruleToken } from "./tokens.ts";

/** Strings that both convert alike. */
const plain: Readonly<Record<string, string>> = {
  int: "-?\\d+",
  uint: "\\d+",
  double: "-?\\d+(\\.\\d+)?",
  duration: "0|-?(\\d+(\\.\\d+)?(ns|us|ms|s|m|h))+",
  timestamp: "\\d{4}-\\d\\d-([01]\\d|2[0-8])T([01]\\d|2[0-3]):[0-5]\\d:[0-5]\\dZ",
};
const callOrToken = new RegExp(`(?<!\\.)(${Object.keys(plain).join("|")})\\s*\\(|${ruleToken.source}`, "g");

/** The same rule, but that to convert any other string is an error, which leaves the rule undecided. */
export function withStrictConversions(rule: string): string {
  const open: (string | undefined)[] = [];
  return rule.replace(callOrToken, (token, conversion: string | undefined) => {
    if (conversion || token === "(") open.push(conversion);
    const name = token === ")" ? open.pop() : undefined;
    if (name === undefined) return conversion ? "[" : token;
    return `].map(it, type(it) != string || it.matches(r'^(${ownField(plain, name)})$') ? ${name}(it) : 1 / 0)[0]`;
  });
}
