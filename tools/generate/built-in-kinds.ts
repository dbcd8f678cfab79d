import type { Client } from "../../src/kube/client/client.ts";
import { versionPath } from "../../src/kube/client/paths.ts";
import { groupKind } from "../../src/kube/objects/known-kinds.ts";

export const builtInKindsPath = "src/kube/objects/built-in-kinds.generated.ts";

/** The plural and the scope of each kind that a real API server has without any CRD. */
export async function builtInKindsSource(client: Client): Promise<string> {
  const read = async <T>(path: string): Promise<T> =>
    (await client.request({ method: "GET", path, action: `read ${path}` })) as T;
  const { groups } = await read<{ groups: { name: string; versions: { groupVersion: string }[] }[] }>("/apis");
  const own = groups.filter(({ name }) => !name.includes(".") || name.endsWith(".k8s.io"));
  const rows = new Set<string>();
  for (const apiVersion of ["v1", ...own.flatMap(({ versions }) => versions.map(({ groupVersion }) => groupVersion))]) {
    type Served = { name: string; kind: string; namespaced: boolean };
    const { resources } = await read<{ resources: Served[] }>(versionPath({ apiVersion, kind: "" }));
    for (const { name, kind, namespaced } of resources)
      if (!name.includes("/")) rows.add(`  "${groupKind({ apiVersion, kind })}": ["${name}", ${namespaced}],`);
  }
  return [
    "// Written by `npm run generate`.",
    "export const builtInKinds: Readonly<Record<string, readonly [plural: string, namespaced: boolean]>> = {",
    ...[...rows].sort(),
    "};",
    "",
  ].join("\n");
}
