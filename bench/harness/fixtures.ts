/** Templates for `bulkCreate`. */
import { firstName } from "./bulk-objects.ts";
import { kilobyte } from "./environment.ts";

/** A Deployment of about 1 KB, with no replicas. */
export function deployment(
  namespace: string,
  metadata: object = {},
): { metadata: { namespace: string; name: string }; spec: object } {
  const labels = { app: firstName };
  const container = {
    name: "openfga",
    image: "example.com/openfga:v1",
    env: [{ name: "NOTE", value: kilobyte.slice(512) }],
  };
  return {
    metadata: { namespace, name: firstName, ...metadata },
    spec: {
      replicas: 0,
      selector: { matchLabels: labels },
      template: { metadata: { labels }, spec: { containers: [container] } },
    },
  };
}
