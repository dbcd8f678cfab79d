/** What the value of an expression can depend on. */
import type { Expression } from "./syntax.ts";

/**
 * The map keys that each `$` path starts with, up to its first step of another kind; `[]` is the whole row. Rows that
 * agree at and below all of these give the same result. Paths in filters count, and `@setField` reads its whole root.
 */
export declare function pathsRead(tree: Expression): string[][];

/** Whether it is free of `@now` and `@rnd`. */
export declare function isDeterministic(tree: Expression): boolean;
