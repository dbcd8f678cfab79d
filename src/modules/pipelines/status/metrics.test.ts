import { Registry } from "prom-client";
import { expect, test } from "vitest";
import { registerMetrics } from "./metrics.ts";

test("a write that ends after its controller was removed does not recreate its metrics", async () => {
  const registry = new Registry();
  const metrics = registerMetrics(registry)("o", "gone");

  metrics.remove();
  metrics.skipped();
  metrics.failed();

  expect(await registry.metrics()).not.toContain("gone");
});
