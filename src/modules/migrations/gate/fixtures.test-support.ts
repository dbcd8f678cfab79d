/** Builders for the workloads and templates that the gate's tests use. */

export const gated = { "keelson.dev/migration-gate": "strict" };
export const optIn = { "keelson.dev/migration-enabled": "true", "keelson.dev/migration-args": '["migrate"]' };

export function template(image: string, annotations: object = optIn, spec: object = {}): object {
  return { metadata: { labels: gated, annotations }, spec: { containers: [{ name: "openfga", image }], ...spec } };
}

export function workload(kind: string, spec: object = {}, rest: object = {}): object {
  const metadata = { name: "app", uid: "workload", generation: 2 };
  return { kind, metadata, spec: { template: template("app:2"), ...spec }, ...rest };
}
