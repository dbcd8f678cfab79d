import { expect, test } from "vitest";
import { compareQuantities } from "./quantity.ts";

test.for([
  ["1Gi", "1024Mi"],
  ["1.5Ki", "1536"],
  ["1k", "1e3"],
  ["1E", "1E18"],
  [".5", "500m"],
  ["+1.", "001"],
  ["-0", "0Gi"],
])("%s equals %s", ([left, right]) => {
  expect(compareQuantities(left, right)).toBe(0);
});

test.for([
  ["1G", "1Gi"],
  ["9Gi", "10Gi"],
  ["999n", "1u"],
  ["0.05", "0.5"],
  ["12", "12.3"],
  ["9007199254740992", "9007199254740993"],
  ["-2", "-1"],
  ["-1", "0"],
  ["1Ei", "1e999999999999"],
])("%s is less than %s", ([left, right]) => {
  expect([compareQuantities(left, right), compareQuantities(right, left)]).toEqual([-1, 1]);
});

test.for(["", ".", "Gi", "1GB", "1 Gi", "1K", "1ki", "1e", "1e1.5", "1Gi\n"])("%j is not a quantity", (text) => {
  expect([compareQuantities(text, "1"), compareQuantities("1", text)]).toEqual([undefined, undefined]);
});
