import { expect, test } from "vitest";
import { splitCommand } from "./format.ts";

test.each([
  ["Create it: kubectl create serviceaccount a -n b", "Create it:", "kubectl create serviceaccount a -n b"],
  ["keelson migration retry deployment/a", "", "keelson migration retry deployment/a"],
  [
    "Run kubectl get patch a -o yaml | keelson patch rbac -f -",
    "Run",
    "kubectl get patch a -o yaml | keelson patch rbac -f -",
  ],
])("%j offers its command to be copied", (line, words, command) => {
  expect(splitCommand(line)).toEqual({ words, command });
});

test.each(["a; id", "$(id)", "`id`", "a | sh", "a > b", "a && id"])("a command that quotes %j stays text", (name) => {
  const line = `Create it: kubectl create serviceaccount ${name}`;
  expect(splitCommand(line)).toEqual({ words: line });
});
