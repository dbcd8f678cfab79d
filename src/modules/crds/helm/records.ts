/** Reads Helm's release records, which it keeps in a Secret or ConfigMap for each revision. */
import { gunzipSync } from "node:zlib";
import { type JsonObject, parseJson } from "../../../formats/json.ts";
import { parseDocuments } from "../../../formats/yaml/manifests.ts";
import type { Client } from "../../../kube/client/client.ts";
import { ignoring } from "../../../kube/errors.ts";
import { ConfigMap, Secret } from "../../../kube/objects/kinds.ts";
import { type KubeObject, keyOf, type Resource } from "../../../kube/objects/object.ts";
import { Crd } from "../api/crd.ts";
import { policyAnnotation, type Release } from "../api/helm-ownership.ts";
import { isCrd, type RenderedObject, renderedIn } from "./output.ts";

export interface ReleaseRecord {
  readonly chart: string | undefined;
  /** The values that the user gave. They may hold passwords. */
  readonly values: JsonObject;
  /** The text of the files in its chart's `crds/`. */
  readonly crdFiles: string;
  readonly objects: () => readonly RenderedObject[];
}

type Stored = Secret | ConfigMap;

interface RecordFields {
  readonly chart?: {
    readonly metadata?: { readonly name?: string };
    readonly files?: readonly { readonly name: string; readonly data: string | null }[] | null;
  };
  readonly config?: JsonObject | null;
  readonly manifest?: string;
}

/** Reads records from Secrets, or from ConfigMaps as with `HELM_DRIVER=configmap`. */
export class ReleaseRecords {
  readonly #client: Client;
  readonly #current = new Map<string, Promise<ReleaseRecord | undefined>>();

  constructor(client: Client) {
    this.#client = client;
  }

  /** Without a namespace, lists those of the whole cluster. */
  async releases(namespace: string | undefined): Promise<Release[]> {
    const all = await this.#list(namespace, {});
    return all.map(({ metadata }) => ({ name: metadata.labels?.name ?? "", namespace: metadata.namespace ?? "" }));
  }

  /** The revision that an upgrade compares with: the deployed one, even if later ones have failed. */
  current(release: Release): Promise<ReleaseRecord | undefined> {
    const choose = (all: readonly KubeObject[]): KubeObject | undefined =>
      all.find(({ metadata }) => metadata.labels?.status === "deployed") ?? all[0];
    const reading = this.#current.get(keyOf(release)) ?? this.#read(release, choose);
    this.#current.set(keyOf(release), reading);
    return reading;
  }

  /** The revision that an uninstall uses. */
  latest(release: Release): Promise<ReleaseRecord | undefined> {
    return this.#read(release, ([newest]) => newest);
  }

  async #read(
    { name, namespace }: Release,
    choose: (newestFirst: readonly KubeObject[]) => KubeObject | undefined,
  ): Promise<ReleaseRecord | undefined> {
    const revisionOf = ({ metadata }: KubeObject): number => Number(metadata.labels?.version);
    const all = (await this.#list(namespace, { name })).toSorted((a, b) => revisionOf(b) - revisionOf(a));
    const chosen = choose(all);
    if (chosen === undefined && process.env.HELM_DRIVER === "sql") throw new Error("Helm keeps its records in SQL");
    if (chosen === undefined || all[0]?.metadata.labels?.status === "uninstalled") return undefined;
    const kind: Resource<Stored> = chosen.kind === Secret.kind ? Secret : ConfigMap;
    const [stored] = await this.#client.list(kind, { namespace, name: chosen.metadata.name });
    return recordIn(stored ?? chosen);
  }

  async #list(namespace: string | undefined, labels: Record<string, string>): Promise<KubeObject[]> {
    const query = { namespace, labelSelector: { matchLabels: { owner: "helm", ...labels } }, metadataOnly: true };
    const [secrets, maps] = await Promise.all([
      this.#client.list(Secret, query),
      this.#client.list(ConfigMap, query).catch(ignoring(403)),
    ]);
    return [...secrets, ...(maps ?? [])];
  }
}

export function recordIn({ kind, metadata, data }: Stored): ReleaseRecord {
  const encoded = data?.release ?? "";
  const bytes = Buffer.from(kind === ConfigMap.kind ? encoded : Buffer.from(encoded, "base64").toString(), "base64");
  let fields: RecordFields;
  try {
    // Helm compresses what it writes, but reads plain JSON too.
    const isCompressed = bytes[0] === 0x1f && bytes[1] === 0x8b;
    fields = parseJson(
      (isCompressed ? gunzipSync(bytes, { maxOutputLength: 2 ** 27 }) : bytes).toString(),
    ) as JsonObject;
  } catch (cause) {
    // The parser's message would quote the record.
    throw new Error(`the record ${metadata.name} is damaged`, { cause });
  }
  const { chart, config, manifest = "" } = fields;
  let objects: RenderedObject[] | undefined;
  // Most records are read only for the name of their chart, and a manifest takes long to parse.
  const parse = (): RenderedObject[] => {
    objects ??= manifest.split(/^(?=---)/m).flatMap((text) => objectsOf(text, `the record ${metadata.name}`));
    return objects;
  };
  const crdFiles = (chart?.files ?? [])
    .flatMap(({ name, data }) => (name.startsWith("crds/") ? Buffer.from(data ?? "", "base64").toString() : []))
    .join("\n");
  return { chart: chart?.metadata?.name, values: config ?? {}, crdFiles, objects: parse };
}

/** Helm accepts YAML that is refused here, such as a repeated label. That only matters in a CRD. */
function objectsOf(text: string, origin: string): RenderedObject[] {
  try {
    return renderedIn(text, parseDocuments(text, origin));
  } catch (error) {
    if (text.includes(Crd.kind)) throw error;
    return [];
  }
}

/** On an uninstall, Helm takes the policy from its own record and not from the live object. */
export function deletesOnUninstall(record: ReleaseRecord, crd: string): boolean {
  const isKept = ({ metadata }: RenderedObject): boolean =>
    String(metadata.annotations?.[policyAnnotation]).trim().toLowerCase() === "keep";
  return record.objects().some((one) => isCrd(one) && one.metadata.name === crd && !isKept(one));
}
