export interface Reference {
  readonly repository: string;
  readonly tag: string | undefined;
  readonly digest: string | undefined;
  /** As a pod is to name it. */
  readonly text: string;
}

export function parseReference(text: string, flag: string): Reference {
  const [, repository, tag, digest] =
    /^((?:[\w.:-]+\/)*[\w.-]+)(?::([\w.-]+))?(?:@(sha256:[0-9a-f]{64}))?$/.exec(text) ?? [];
  if (repository === undefined || (tag ?? digest) === undefined)
    throw new Error(`${flag} must be REGISTRY/NAME:TAG or REGISTRY/NAME@sha256:DIGEST, not "${text}"`);
  return { repository, tag, digest, text: digest === undefined ? text : `${repository}@${digest}` };
}

/** Every image that an install may pull. */
export interface Images {
  readonly operator: Reference;
  /** For Redkeys that name none. */
  readonly redis: Reference;
}

/** The chart's `image` values. */
export function imageValues({ repository, tag = "", digest = "" }: Reference): Record<string, string> {
  return { repository, tag, digest };
}
