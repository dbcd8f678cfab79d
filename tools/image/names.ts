import manifest from "../../package.json" with { type: "json" };

export interface ImageNames {
  readonly operator: { readonly repository: string; readonly tag: string };
  /** A repository: its tags are the example app's versions. */
  readonly notes: string;
  readonly postgres: string;
}

/** The example images are named after the operator's, so that one `--image` says where all of them are. */
export function imageNamesFor(image: string): ImageNames {
  const [, repository, tag] = /^([\w.:/-]+\/[\w.-]+):([\w.-]+)$/.exec(image) ?? [];
  if (repository === undefined || tag === undefined)
    throw new Error(`--image must be REGISTRY/NAME:TAG, not "${image}"`);
  return { operator: { repository, tag }, notes: `${repository}-notes`, postgres: `${repository}-postgres:17` };
}

export const defaultImage = `localhost/keelson:${manifest.version}`;
export const defaultImageNames = imageNamesFor(defaultImage);
