export const evictionRequestedAnnotation = "keelson.dev/eviction-requested";
export const evictableLabel = "keelson.dev/evictable";
