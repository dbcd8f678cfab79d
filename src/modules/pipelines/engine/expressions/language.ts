import type { CustomOperators, Limits } from "../contract.ts";
import type { Dialect } from "../dialect.ts";

/** All that an expression's meaning depends on besides its text. */
export interface Language {
  readonly dialect: Dialect;
  readonly limits: Limits;
  readonly operators?: CustomOperators | undefined;
}
