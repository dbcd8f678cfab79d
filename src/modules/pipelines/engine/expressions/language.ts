import type { Dialect } from "../contract/dialect.ts";
import type { CustomOperators, Limits } from "../contract/types.ts";

/** All that an expression's meaning depends on besides its text. */
export interface Language {
  readonly dialect: Dialect;
  readonly limits: Limits;
  readonly operators?: CustomOperators | undefined;
}
