import { expect, test } from "vitest";
import { parseManifests } from "./manifests.ts";
import { toYaml } from "./to-yaml.ts";

const read = (text: string) => parseManifests(`kind: A\nvalue: ${text}\n`, "a.yaml")[0]?.object.value;

test.each([
  ["0644", 420],
  ["yes", true],
  ["[e2, ., 1e2, .5, -1.5]", ["e2", ".", 100, 0.5, -1.5]],
  ["2026-01-02", "2026-01-02"],
  ["1:30", "1:30"],
  ["1234e567", "1234e567"],
  ["!!binary aGk=", "hi"],
  ["!!set {a}", { a: null }],
  ["[&a [&a 1], *a]", [[1], 1]],
  ["{a: 1, <<: [{a: 2, b: 2}, {b: 3, c: 3}], c: 4}", { a: 1, b: 2, c: 4 }],
  ["9007199254740993", 9007199254740993n],
  ["[&a {b: 1}, {<<: *a, c: 2}]", [{ b: 1 }, { b: 1, c: 2 }]],
])("%s is read as kubectl reads it", (text, expected) => {
  expect(read(text)).toEqual(expected);
});

test("the items of a list of one kind take that kind", () => {
  const [first] = parseManifests("{apiVersion: v1, kind: PodList, items: [{spec: {}}]}", "a.yaml");
  expect(first?.object).toEqual({ apiVersion: "v1", kind: "Pod", spec: {} });
});

test.each(["yes", "0644", "1e3", "null", "a: b", "2026-01-02"])(
  "the string %s is written so that it stays one",
  (text) => {
    expect(parseManifests(toYaml({ kind: "A", text }), "a.yaml")[0]?.object.text).toBe(text);
  },
);

test.each([
  ["kind: A\nb: [hunter2\nc: 1", /^a\.yaml:3: not valid YAML/],
  ["kind: A\nb: *hunter2", /^a\.yaml:2: an alias/],
  ["kind: A\nb: &hunter2 [*hunter2]", /^a\.yaml:2: an alias/],
  ["kind: A\nhunter2: .inf", /^a\.yaml:2: a value that JSON cannot hold/],
  ["kind: A\n<<: hunter2", /^a\.yaml:2: << merges something that is not a map/],
  ['{"kind": "A",\n"hunter2": 1,\n"hunter2": 2}', /^a\.yaml:3: not valid YAML \(duplicate key\)/],
  ["```yaml\nkind: hunter2\n```", /^a\.yaml:1: .*Markdown fence/],
  ['// hunter2\n{"kind": "A"}', /^a\.yaml:1: .*must start with #/],
  ["kind:\u00a0hunter2\nb: 1", /^a\.yaml:1: .*no-break space/],
  ["kind: A\n---\nhunter2", /^a\.yaml:3: not a Kubernetes object/],
])("the error for %j names the line and quotes nothing", (text, message) => {
  expect(() => parseManifests(text, "a.yaml")).toThrow(message);
  expect(() => parseManifests(text, "a.yaml")).not.toThrow("hunter2");
});
