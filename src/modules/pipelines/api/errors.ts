/** Failures of one object's write that the status may quote. */

/** The ownership annotation is damaged, or has an unknown version. */
export class UnreadableAnnotationError extends Error {}

/** The server's reply lacks the ownership label or annotation that was sent. */
export class AnnotationNotStoredError extends Error {}

/** The cluster publishes no schema for the kind, so the merge keys of its lists are unknown. */
export class SchemaMissingError extends Error {}

/** The message names fields. Their keys may come from data, so it must be masked before it is shown. */
export class ImmutableFieldError extends Error {}
