import { expect, test } from "vitest";
import { parseDocuments, parseManifests } from "./manifests.ts";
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
  ["[0o644, 0O17, 0X1F, 0B11, -0X1f, +0o7, 0_8, 1_0.5]", [420, 15, 31, 3, -31, 7, 8, 10.5]],
  ["[!!float 1, !!float '1e3', !!int '0o17', !!%69nt '1', !!bool 'on', ! 1]", [1, 1000, 15, 1, true, "1"]],
  ["[9223372036854775807, 18446744073709551615]", [2n ** 63n - 1n, 2 ** 64]],
  ["!!binary 4oI=", "\ufffd\ufffd"],
  ["{1.50: a, 1e7: b, 0o10: c}", { 1.5: "a", "1e+07": "b", 8: "c" }],
  ["{a: 1, <<: [{a: 2, b: 2}, {b: 3, c: 3}], c: 4}", { a: 2, b: 2, c: 4 }],
  ["{<<: {a: 1}, <<: {a: 2}}", { a: 2 }],
  ["[a,\nb\n]", ["a", "b"]],
  ["\n  a: {b: 1,\n  c: 2}", { a: { b: 1, c: 2 } }],
  ['"a\nb"', "a b"],
  ["\n  a: 'b\n  c'", { a: "b c" }],
  ['"x"#comment', "x"],
  ["[x]#comment", ["x"]],
  ["a\x85 b", "a b"],
  ["9007199254740993", 9007199254740993n],
  ["[&a {b: 1}, {<<: *a, c: 2}]", [{ b: 1 }, { b: 1, c: 2 }]],
])("%s is read as kubectl reads it", (text, expected) => {
  expect(read(text)).toEqual(expected);
});

test.each<[string, string, [value: unknown, line: number][]]>([
  [
    "separators may have comments",
    "# a\n--- # b\n\nv: 1\n---#c\n---\nv: 2\n...\n--- \n",
    [
      [1, 4],
      [2, 7],
    ],
  ],
  [
    "CRLF ends a line",
    "v: |\r\n  a\r\n---\r\nv: 2\r\n",
    [
      ["a\n", 1],
      [2, 4],
    ],
  ],
  ["CR ends a line within a document", "# a\rv: |\r  a\r", [["a\n", 2]]],
  ["CR ends the last line", "v: |+\r  a\r\r", [["a\n\n", 1]]],
  ["the last line always ends", "v: |\n  a", [["a\n", 1]]],
  [
    "a document may start with a byte-order mark",
    "\ufeffv: 1\n---\n\ufeffv: 2",
    [
      [1, 1],
      [2, 3],
    ],
  ],
  [
    "JSON objects need no separator",
    '{"v": 1}\r\n{"v": 18446744073709551615}',
    [
      [1, 1],
      [2 ** 64, 2],
    ],
  ],
  [
    "only the first document is JSON",
    '{"v": "a\x85b"}\n---\n{"v": "a\x85b"}',
    [
      ["a\x85b", 1],
      ["a b", 3],
    ],
  ],
])("a file is split as kubectl splits it: %s", (_, text, expected) => {
  expect(parseDocuments(text, "a.yaml")).toEqual(expected.map(([v, line]) => ({ value: { v }, line })));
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

function expectRefusal(text: string, message: RegExp): void {
  expect(() => parseManifests(text, "a.yaml")).toThrow(message);
  expect(() => parseManifests(text, "a.yaml")).not.toThrow("hunter2");
}

test.each([
  ["kind: A\nb: [hunter2\nc: 1", /^a\.yaml:3:2: not valid YAML/],
  ["kind: A\r\n---\r\nkind: B\r\nb: *hunter2", /^a\.yaml:4:4: .*alias has no anchor/],
  ["kind: &hunter2 A\n---\nkind: *hunter2", /^a\.yaml:3:7: .*alias has no anchor/],
  ["kind: A\nb: &hunter2 [*hunter2]", /^a\.yaml:2:14: .*alias is inside its own anchor/],
  ["kind: A\nhunter2: .inf", /^a\.yaml:2:1: .*JSON has no infinity/],
  ['\n{"kind": "A", "hunter2": 1e400}', /^a\.yaml:2:1: .*number in this object is too large/],
  ["kind: A\n<<: hunter2", /^a\.yaml:2:1: .*<< merges only a map/],
  ["kind: A\nb: !!int hunter2", /^a\.yaml:2:10: .*does not fit its tag/],
  ["kind: A\nb: {{ hunter2 }}", /^a\.yaml:2:5: .*unrendered template/],
  ["kind: A\nb: hunter2\x1b", /^a\.yaml:2:11: .*control characters/],
  ["kind: A\n--- hunter2", /^a\.yaml:2:1: .*only a comment may follow ---/],
  ['{"kind": "A"},\n{"kind": "hunter2"}', /^a\.yaml:1:14: not valid YAML/],
  ['{"kind": "A"}\n{"kind": "B"}\n---\nkind: hunter2', /^a\.yaml:3:1: only JSON may follow/],
  ["%YAML 1.1\n---\nkind: hunter2", /^a\.yaml:1:1: .*directive/],
  ["```yaml\nkind: hunter2\n```", /^a\.yaml:1:1: .*Markdown fence/],
  ['// hunter2\n{"kind": "A"}', /^a\.yaml:1:1: .*must start with #/],
  ['// hunter2\n{\n  "kind": "A"\n}', /^a\.yaml:1:1: .*must start with #/],
  ['{\n  "a": 1,\n  // hunter2\n  "kind": "A"\n}', /^a\.yaml:3:1: .*must start with #/],
  ["kind:\u00a0hunter2\nb: 1", /^a\.yaml:1:5: .*no-break space/],
  ["kind: A\n---\nhunter2", /^a\.yaml:3: not a Kubernetes object/],
])("the error for %j names the place and quotes nothing", expectRefusal);

test.each([
  ["kind: A\nhunter2: 1\nhunter2: 2", /^a\.yaml:3:1: not valid YAML \(duplicate key\)/],
  ['{"kind": "A",\n"hunter2": 1,\n"hunter2": 2}', /^a\.yaml:3:1: not valid YAML \(duplicate key\)/],
  ['{"kind": "A"}\n{"kind": "B"}\n{"a": 1, "a": "hunter2"}', /^a\.yaml:3:10: .*duplicate key/],
  ["kind: A\n1: hunter2\n'1': b", /^a\.yaml:3:1: .*duplicate key/],
  ["kind: A\n<<: {a: 1}\na: 2\n<<: {a: 3}\na: hunter2", /^a\.yaml:5:1: .*duplicate key/],
  ["  kind: A\nb: hunter2", /^a\.yaml:2:1: .*after the end of the document/],
  ["kind: A\n...\nkind: hunter2", /^a\.yaml:3:1: .*after the end of the document/],
  ["kind: A\r---\rkind: hunter2", /^a\.yaml:2:1: .*LF or CRLF/],
  ["kind: A\n--- # a\rkind: hunter2", /^a\.yaml:2:1: .*LF or CRLF/],
  ["kind: A\n\ufeffb: hunter2", /^a\.yaml:2:1: .*byte-order mark/],
])("%j is refused, because kubectl would silently lose or change a part of it", expectRefusal);
