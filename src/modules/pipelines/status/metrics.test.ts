import { Registry } from "prom-client";
import { expect, test } from "vitest";
import { metersOn } from "./metrics.ts";

test("a write that ends after its controller was removed brings no series back", async () => {
  const registry = new Registry();
  const meter = metersOn(registry)("o", "gone");

  meter.remove();
  meter.skipped();
  meter.failed();

  expect(await registry.metrics()).not.toContain("gone");
});
