/** One entry of an image. Parent folders are implied, and everything belongs to root. */
export type ImageFile = { readonly path: string } & (
  | { readonly from: string }
  | { readonly text: string; readonly executable?: boolean }
  | { readonly linkTo: string }
  | { readonly folderMode: number }
);

/** A base layer that several images share. */
export interface Base {
  /** The public image that replaces `files` when Docker does the build. */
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
