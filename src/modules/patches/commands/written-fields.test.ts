import { expect, test } from "vitest";
import { writtenFields } from "./written-fields.ts";

const fieldsOf = (template, fieldsV1, manager = "keelson-patch") =>
  writtenFields(
    { metadata: { managedFields: [{ manager, fieldsV1 }] } },
    { type: "strategic", text: { source: template } },
  );

test("a key that the template has computed is counted and not named, as it may be a Secret's value", () => {
  expect(fieldsOf("data: { port: 1, {{ $secret }}: 2 }", { "f:data": { "f:port": {}, "f:plum": {} } })).toEqual({
    fields: ["data.port"],
    otherFields: 1,
  });
});

test("a computed name or item on the way to a field is masked", () => {
  const written = { "f:env": { 'k:{"name":"plum"}': { "f:value": {} } }, "f:finalizers": { 'v:"plum"': {} } };
  expect(fieldsOf("env: [{ name: {{ $secret }}, value: a }]\nfinalizers: [{{ $secret }}]", written).fields).toEqual([
    "env[name=*].value",
    "finalizers[*]",
  ]);
});

test("another writer's fields are left out", () => {
  expect(fieldsOf("data: { port: 1 }", { "f:data": { "f:port": {} } }, "helm")).toEqual({ fields: [], otherFields: 0 });
});
