/** The first of each set of copies. */
import { first } from "./bulk-objects.ts";
import { kilobyte } from "./environment.ts";

/** About 1 KB, and of no pods. */
export function deployment(
  namespace: string,
  metadata: object = {},
): { metadata: { namespace: string; name: string }; spec: object } {
  const labels = { app: first };
  const container = {
    name: "openfga",
    image: "example.com/openfga:v1",
    env: [{ name: "NOTE", value: kilobyte.slice(512) }],
  };
  return {
    metadata: { namespace, name: first, ...metadata },
    spec: {
      replicas: 0,
      selector: { matchLabels: labels },
      template: { metadata: { labels }, spec: { containers: [container] } },
    },
  };
}
