import type { KubeObject } from "../objects/object.ts";

/** How much of each object a cache keeps. It is applied as the object arrives, so the rest is never held for long. */
export interface Trim<T extends KubeObject = KubeObject> {
  /** Equal for trims that keep the same, so that their sources can share an informer. */
  readonly key: string;
  /**
   * Must keep the name, namespace, UID and version, and must not change `object`. With `undefined`, the cache leaves the
   * object out, as a selector would.
   */
  apply(object: T): T | undefined;
}

/**
 * For a watch that only triggers reconciles: keeps each object's identity, its version and these annotations. Metadata alone
 * is not enough, as kubectl copies a whole object, Secrets too, into an annotation.
 */
export function identityOnly(annotationKeys: readonly string[] = []): Trim {
  return {
    key: JSON.stringify(["identity", ...annotationKeys.toSorted()]),
    apply: ({ apiVersion, kind, metadata }) => {
      const { name, namespace, uid, resourceVersion } = metadata;
      const kept = Object.entries(metadata.annotations ?? {}).filter(([key]) => annotationKeys.includes(key));
      const annotations = kept.length > 0 ? Object.fromEntries(kept) : undefined;
      return { apiVersion, kind, metadata: { name, namespace, uid, resourceVersion, annotations } } as KubeObject;
    },
  };
}
