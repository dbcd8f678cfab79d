/** The one render of the charts from which `install.yaml` and the OLM bundle both come. */
import { type JsonObject, parseJson, stringifyJson } from "../../src/formats/json.ts";
import { parseManifests } from "../../src/formats/yaml/manifests.ts";
import { toYaml } from "../../src/formats/yaml/to-yaml.ts";
import { inRepository } from "../common/paths.ts";
import { run } from "../common/shell.ts";
import { packages } from "../pinned-programs/catalog.ts";
import { program } from "../pinned-programs/install.ts";
import { type Images, imageValues } from "./image-reference.ts";

export const namespace = "keelson-system";

export interface Rendered {
  readonly apiVersion: string;
  readonly kind: string;
  readonly metadata: { readonly name: string; readonly namespace?: string; readonly labels?: JsonObject };
}

export const namespaceObject: Rendered = {
  apiVersion: "v1",
  kind: "Namespace",
  metadata: { name: namespace, labels: { "pod-security.kubernetes.io/enforce": "restricted" } },
};

/** Every module but the guard, which must be told its groups. */
export function everyModule({ operator, redis }: Images): object {
  return {
    clusterWide: true,
    image: imageValues(operator),
    patches: { enabled: true },
    pipelines: { enabled: true },
    redkey: { enabled: true, defaultImage: redis.text },
  };
}

/** Renders a chart, without the label that says Helm manages it. */
export async function render(chart: string, values: object, signal?: AbortSignal): Promise<Rendered[]> {
  const args = ["template", chart, inRepository(`charts/${chart}`), "--namespace", namespace, "--values=-"];
  const text = await run(await program(packages.helm, signal), args, { input: JSON.stringify(values), signal });
  const unmanaged = text.replace(/^ *app\.kubernetes\.io\/managed-by: Helm\n/gm, "");
  return parseManifests(unmanaged, `charts/${chart}`).map(({ object }) => object as unknown as Rendered);
}

export function documents(objects: readonly object[]): string {
  return objects.map((object) => toYaml(parseJson(stringifyJson(object)))).join("---\n");
}

export async function installFiles(images: Images, signal?: AbortSignal): Promise<Record<string, string>> {
  const [crds, operator] = [
    await render("keelson-crds", {}, signal),
    await render("keelson", everyModule(images), signal),
  ];
  const warning =
    "# Deleting these CRDs deletes every Patch, Operator and Redkey. To remove only the operator, use operator.yaml.\n";
  return {
    "install.yaml": warning + documents([namespaceObject, ...crds, ...operator]),
    "crds.yaml": warning + documents(crds),
    "operator.yaml": documents([namespaceObject, ...operator]),
  };
}
