/** The entry for `src/library`, which runs one Operator inside a user's program. */

export type { OperatorSpec } from "./api/schema.ts";
export { EmbeddedOperator } from "./controller/embedded.ts";
export { isOperatorDocument, type NamedSpec, nameAfter, operatorFrom } from "./spec/documents.ts";
export { readyFor } from "./status/status.ts";
export { type View, type ViewEntry, type ViewObject, viewKey } from "./views/store.ts";
