import { expect, test } from "vitest";
import { describePath } from "../../formats/field-path.ts";
import { firstMissingField } from "./missing-fields.ts";

const web = (image) => ({ name: "web", image });
const tolerances = ["spelling", "items", "values"];
const [precise, rounded] = ["2026-01-01T02:00:00.5+02:00", "2026-01-01T00:00:00Z"];

test.for([
  ["a default", "spelling", { a: 1 }, { a: 1, b: 2 }],
  ["zero values", "spelling", { a: false, b: 0, c: "", d: [], e: { f: {} }, g: "0001-01-01T00:00:00Z" }, {}],
  ["a quantity", "spelling", { limits: { cpu: 0.5 } }, { limits: { cpu: "500m" } }],
  ["a time", "spelling", { at: precise }, { at: rounded }],
  ["a sidecar", "items", { all: [web("a")] }, { all: [{ name: "proxy" }, web("a")] }],
  ["a sorted list", "items", { all: [{ b: 1 }, { a: 1 }] }, { all: [{ a: 1 }, { b: 1 }] }],
  ["a version that reads as a quantity", "values", { version: "1.10" }, { version: "1.1" }],
  ["text that reads as a time", "values", { data: { at: precise } }, { data: { at: rounded } }],
  ["a duration", "values", { duration: "2160h" }, { duration: "2160h0m0s" }],
  ["a rounded quantity", "values", { limits: { cpu: 0.3333 } }, { limits: { cpu: "334m" } }],
  ["defaulted zero values", "values", { nodePort: 0, type: "", a: null }, { nodePort: 30001, type: "A", a: 1 }],
  ["base64 in lines", "values", { data: { a: "YWJj\nZGVm\n" } }, { data: { a: "YWJjZGVm" } }],
  ["the server's own metadata", "values", { metadata: { selfLink: "a" } }, { metadata: {} }],
  ["a mirrored image", "values", { all: [web("a")] }, { all: [{ name: "proxy" }, web("mirror/a")] }],
  ["a shortened list", "values", { all: ["a", "b"] }, { all: ["a"] }],
])("%s is accepted from the tolerance %s upward", ([, least, wanted, stored]) => {
  const holding = tolerances.filter((tolerance) => firstMissingField(wanted, stored, [], tolerance) === undefined);
  expect(holding).toEqual(tolerances.slice(tolerances.indexOf(least)));
});

test.for([
  ["metadata.labels.a", { metadata: { labels: { a: "b" } } }, { metadata: {} }],
  ["all[0].prots", { all: [{ a: 1, prots: 2 }] }, { all: [{ a: 1 }] }],
  ["all[1].image", { all: [{ name: "proxy" }, web("a")] }, { all: [{ name: "proxy", image: "a" }, { name: "web" }] }],
  ["all", { all: ["a"] }, {}],
])("no tolerance accepts the absence of %s", ([expected, wanted, stored]) => {
  for (const tolerance of tolerances)
    expect(describePath(firstMissingField(wanted, stored, [], tolerance))).toBe(expected);
});
