import { expect, test } from "vitest";
import { commandTree } from "../program.ts";
import { parseRequest } from "./complete.ts";

const ask = (line) => parseRequest(commandTree(), line.split(" "));
const words = (line) => ask(line).words.map(([word]) => word);

test.for([
  ["", ["status", "doctor", "crd"]],
  ["migration ", ["wait", "retry"]],
  ["-n shop migration ", ["wait", "retry"]],
  ["status --", ["--watch", "--context"]],
  ["status -o ", ["json", "yaml"]],
  ["status --output=", ["json", "yaml"]],
  ["run --leader-elect=", ["true", "false"]],
  ["completion ", ["bash", "zsh", "fish"]],
])("after %j come %j", ([line, expected]) => {
  expect(words(line)).toEqual(expect.arrayContaining(expected));
});

test.for([
  ["status -n ", { lookUp: "namespaces" }],
  ["status --context=pr", { lookUp: "contexts", typed: "pr" }],
  ["--context=prod migration wait -n shop ", { lookUp: "workloads", given: { context: "prod", namespace: "shop" } }],
  ["migration wait -n status ", { lookUp: "workloads", given: { namespace: "status" } }],
  ["redkey status ", { lookUp: "redkeys" }],
  ["patch render -f ", { files: true }],
  ["crd diff old.yaml ", { files: true }],
  ["migration wait deployment/app ", { files: false }],
])("%j asks for %j", ([line, expected]) => {
  expect(ask(line)).toMatchObject(expected);
});
