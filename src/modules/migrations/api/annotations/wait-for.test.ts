import { expect, test } from "vitest";
import { parseWaitFor } from "./wait-for.ts";

test.each([
  ["deployment/web", ["Deployment web"]],
  [" Deploy/web ,\nsts/db,", ["Deployment web", "StatefulSet db"]],
  ['["deployment/web", "statefulset/db"]', ["Deployment web", "StatefulSet db"]],
  ["", []],
  ["web", '"web" is neither deployment/NAME nor statefulset/NAME'],
  ["deployment/shop/web", '"deployment/shop/web" is neither deployment/NAME nor statefulset/NAME'],
  [Array.from({ length: 17 }, (_, at) => `sts/s${at}`).join(), "names more than 16 workloads"],
])("parsing migration-wait-for: %j", (text, expected) => {
  const refs = parseWaitFor(text);
  expect(typeof refs === "string" ? refs : refs.map(({ kind, name }) => `${kind} ${name}`)).toEqual(expected);
});
