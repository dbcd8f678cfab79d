import { expect, test } from "vitest";
import { parseManifests, toYaml } from "./yaml.ts";

const read = (text: string) => parseManifests(`kind: A\nvalue: ${text}\n`, "a.yaml")[0]?.object.value;

test.each([
  ["0644", 420],
  ["yes", true],
  ["[e2, ., 1e2, .5, -1.5]", ["e2", ".", 100, 0.5, -1.5]],
  ["2026-01-02", "2026-01-02"],
  ["1:30", "1:30"],
  ["9007199254740993", 9007199254740993n],
  ["[&a {b: 1}, {<<: *a, c: 2}]", [{ b: 1 }, { b: 1, c: 2 }]],
])("%s is read as kubectl reads it", (text, expected) => {
  expect(read(text)).toEqual(expected);
});

test.each(["yes", "0644", "1e3", "null", "a: b", "2026-01-02"])(
  "the string %s is written so that it stays one",
  (text) => {
    expect(parseManifests(toYaml({ kind: "A", text }), "a.yaml")[0]?.object.text).toBe(text);
  },
);

test.each([
  ["kind: A\nb: [hunter2\nc: 1", /^a\.yaml:3: not valid YAML/],
  ["kind: A\nb: *hunter2", /^a\.yaml:1: an alias/],
  ["kind: A\nb: &hunter2 [*hunter2]", /^a\.yaml:1: an alias/],
  ["kind: A\n---\nhunter2", /^a\.yaml:3: not a Kubernetes object/],
])("the error for %j names the line and quotes nothing", (text, message) => {
  expect(() => parseManifests(text, "a.yaml")).toThrow(message);
  expect(() => parseManifests(text, "a.yaml")).not.toThrow("hunter2");
});
