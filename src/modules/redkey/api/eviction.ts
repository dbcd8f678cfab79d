/** On a server's pod: when its eviction was last asked for, as an RFC 3339 time. It lapses after 5 minutes. */
export const evictionRequestedAnnotation = "keelson.dev/eviction-requested";

/** On a server's pod whose keys are safe elsewhere. The Redkey's PodDisruptionBudget lets only these pods go. */
export const evictableLabel = "keelson.dev/evictable";
