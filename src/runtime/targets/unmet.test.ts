import { expect, test } from "vitest";
import { describePath } from "./paths.ts";
import { unmetPart } from "./unmet.ts";

const web = (image) => ({ name: "web", image });

test.for([
  ["a default", { a: 1 }, { a: 1, b: 2 }, undefined],
  ["zero values", { a: false, b: 0, c: "", d: [], e: {} }, {}, undefined],
  ["a port for the server to choose", { nodePort: 0 }, { nodePort: 30001 }, undefined],
  ["a quantity", { cpu: 0.5 }, { cpu: "500m" }, undefined],
  ["a time", { at: "2026-01-01T02:00:00.5+02:00" }, { at: "2026-01-01T00:00:00Z" }, undefined],
  ["base64 in lines", { data: { a: "YWJj\nZGVm\n" } }, { data: { a: "YWJjZGVm" } }, undefined],
  ["the server's own metadata", { metadata: { generation: 7 } }, { metadata: { generation: 1 } }, undefined],
  ["a sidecar", { all: [web("a")] }, { all: [{ name: "proxy" }, web("a")] }, undefined],
  ["a rewritten value", { data: { v: "lower" } }, { data: { v: "LOWER" } }, "data.v"],
  ["a raised count", { replicas: 0 }, { replicas: 2 }, "replicas"],
  ["a stripped label", { metadata: { labels: { a: "b" } } }, { metadata: {} }, "metadata.labels.a"],
  ["a mirrored image", { all: [web("a")] }, { all: [{ name: "proxy" }, web("mirror/a")] }, "all[0].image"],
  ["a misspelt field of an item", { all: [{ a: 1, prots: 2 }] }, { all: [{ a: 1 }] }, "all[0].prots"],
  ["a dropped item", { all: ["a", "b"] }, { all: ["a"] }, "all[1]"],
])("%s", ([, wanted, stored, expected]) => {
  const path = unmetPart(wanted, stored, []);
  expect(path && describePath(path)).toBe(expected);
});
