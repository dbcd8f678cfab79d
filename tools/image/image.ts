/** One entry of an image. Parent folders are implied, and everything belongs to root. */
export type ImageFile = { readonly path: string } & (
  | { readonly from: string }
  | { readonly text: string; readonly executable?: boolean }
  | { readonly linkTo: string }
  | { readonly folderMode: number }
);

/** A runtime that several images stand on. */
export interface Base {
  /** What stands in for `files` when Docker does the building. */
  readonly dockerImage: string;
  files(signal?: AbortSignal): Promise<ImageFile[]>;
}

export interface Image {
  readonly name: string;
  readonly base?: Base;
  readonly files: readonly ImageFile[];
  readonly entrypoint: readonly string[];
  readonly user?: string;
  readonly labels?: Readonly<Record<string, string>>;
}
