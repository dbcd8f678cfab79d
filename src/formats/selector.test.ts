import { expect, test } from "vitest";
import { matchesSelector, selectorText } from "./selector.ts";

const on = (key: string, operator: string, ...values: string[]) => ({ matchExpressions: [{ key, operator, values }] });

test.each([
  ["", true, {}],
  ["app=web", true, { matchLabels: { app: "web" } }],
  ["app=web,tier=db", false, { matchLabels: { tier: "db", app: "web" } }],
  ["app in (api,web)", true, on("app", "In", "web", "api")],
  ["app notin (web)", false, on("app", "NotIn", "web")],
  ["tier notin (db)", true, on("tier", "NotIn", "db")],
  ["app", true, on("app", "Exists")],
  ["constructor", false, on("constructor", "Exists")],
  ["!app", false, on("app", "DoesNotExist")],
  ["!tier", true, on("tier", "DoesNotExist")],
])("selector %j matches app=web: %s", (text, matches, selector) => {
  expect(selectorText(selector)).toBe(text);
  expect(matchesSelector(selector, { app: "web" })).toBe(matches);
});

test.each(["a,b", "a)", "a b", "a=b", "!a"])("%j cannot change what a query selects", (text) => {
  expect(() => selectorText(on("app", "In", text))).toThrow("cannot be part of a label selector");
  expect(() => selectorText(on(text, "Exists"))).toThrow("cannot be part of a label selector");
});

test("an unknown operator is an error that names the key", () => {
  expect(() => matchesSelector(on("app", "Gt"))).toThrow(/"app".*"Gt"/);
  expect(() => selectorText(on("app", "Gt"))).toThrow(/"app".*"Gt"/);
});
