import { expect, test } from "vitest";
import { hashText } from "../../../formats/hash.ts";
import { crdWith, text, version } from "../api/crd.test-support.ts";
import { diffAll } from "./diff.ts";

const crd = (fields, url) =>
  crdWith([version("v1", fields), version("v2", {}, { storage: false })], {
    conversion: { strategy: "Webhook", webhook: { clientConfig: { url } } },
  });
const tokenFor = async (next) =>
  (await diffAll([crd({ a: text }, "one")], [next], false)).lossTokens["widgets.example.com"];

test("a loss token depends only on the losses and, if the conversion changes, on the new address", async () => {
  const tokens = await Promise.all(["one", "two", "three"].map((url) => tokenFor(crd({}, url))));
  expect(tokens[0]).toBe(hashText("widgets.example.com v1 field-removed spec.a", 12));
  expect(new Set(tokens).size).toBe(3);
});
