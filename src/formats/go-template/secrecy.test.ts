import { inspect } from "node:util";
import { expect, test } from "vitest";
import { failureAt } from "./core/errors.ts";
import { functions } from "./functions/registry.ts";
import { parseTemplate, TemplateError } from "./template.ts";

const secrets = /hunter2|73519/;
const dot = {
  s: "hunter2",
  odd: "(%zz{{hunter2\\",
  i: -73519,
  l: ["hunter2"],
  m: { hunter2: "hunter2", host: { hunter2: 1 } },
  unknown: "{{ hunter2 }}",
  failing: '{{ fail "hunter2" }}',
  field: "{{ .s.hunter2 }}",
};

async function errorOf(text) {
  const rendering = parseTemplate(text, { volatile: true }).render(dot);
  return rendering.then(
    () => undefined,
    (error) => error,
  );
}

test.each([
  "fail .s",
  ".s | fail",
  'fail (print "no " .s)',
  '"a" | printf "%s%s" .s | fail',
  "required .s .nope",
  "include .s .",
  "index .l .i",
  "substr -1 (int .i) .s",
  "tpl .unknown .",
  "tpl .failing .",
  "tpl .field .",
  'tpl "{{ tpl .failing . }}" .',
])("%s shows data in the detail, and nowhere that a logger looks", async (action) => {
  const error = await errorOf(`{{ ${action} }}`);

  expect(inspect(error, { depth: null })).not.toMatch(secrets);
  expect(error.detail).toMatch(secrets);
});

test("an unexpected exception keeps its message for the detail", () => {
  const error = new TemplateError(failureAt({ source: "{{ f }}", offset: 3, label: "f" }, new RangeError("hunter2")));

  expect(inspect(error, { depth: null })).not.toMatch(secrets);
  expect([error.message, error.detail]).toEqual([
    "line 1, column 4: f: failed",
    "line 1, column 4: f: failed: hunter2",
  ]);
});

const slow = /^(bcrypt|htpasswd|derivePassword|genCA|genSelfSignedCert|genSignedCert)$/;
const candidates = { string: [".s", ".odd"], int: ["(int .i)", "3"], bool: ["true"] };

function argumentLists(parameters) {
  return parameters.reduce(
    (lists, { type }) =>
      lists.flatMap((list) => (candidates[type] ?? [".s", ".i", ".l", ".m"]).map((next) => `${list} ${next}`)),
    [""],
  );
}

test("no function puts an argument into its error", async () => {
  let failures = 0;
  for (const [name, { parameters, rest }] of functions) {
    if (slow.test(name)) continue;
    for (const args of argumentLists(rest === undefined ? parameters : [...parameters, rest]).slice(0, 200)) {
      const error = await errorOf(`{{ ${name}${args} }}`);
      if (error === undefined) continue;
      failures += 1;
      expect(inspect(error, { depth: null }), name + args).not.toMatch(secrets);
    }
  }
  expect(failures).toBeGreaterThan(500);
});
