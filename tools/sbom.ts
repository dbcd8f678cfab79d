/** CycloneDX. A scanner cannot see the packages inside a bundle, so the bundler has to name them. */
import manifest from "../package.json" with { type: "json" };

export interface Component {
  readonly type: "application" | "library" | "container" | "file";
  readonly name: string;
  readonly version?: string;
  readonly purl?: string;
  readonly licenses?: readonly { readonly expression: string }[];
  readonly hashes?: readonly { readonly alg: "SHA-256" | "SHA-512"; readonly content: string }[];
}

export const bundleSbomName = "sbom.cdx.json";

export function npmComponent(name: string, version: string, license: string | undefined): Component {
  const licenses = license === undefined ? undefined : [{ expression: license }];
  return { type: "library", name, version, purl: `pkg:npm/${name.replace("@", "%40")}@${version}`, licenses };
}

export function sha256Of(digest: string): Component["hashes"] {
  return [{ alg: "SHA-256", content: digest.replace("sha256:", "") }];
}

export const keelsonComponent: Component = {
  type: "application",
  name: manifest.name,
  version: manifest.version,
  licenses: [{ expression: manifest.license }],
};

/** It has no time and no serial number, so that equal builds give equal bytes. */
export function sbomText(component: Component, components: readonly Component[]): string {
  const document = { bomFormat: "CycloneDX", specVersion: "1.5", version: 1, metadata: { component }, components };
  return `${JSON.stringify(document, undefined, 2)}\n`;
}
