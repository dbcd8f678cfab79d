/** What a file may hold. Each limit is checked before the memory that it guards is taken. */

export const maxFileBytes = 256 * 2 ** 20;
/** Far below what the call stack allows to the code that walks values. */
export const maxFileDepth = 256;
export const maxJsonValues = 20_000_000;
/** In one document. */
export const maxYamlValues = 5_000_000;
/** What all the aliases and merges of a file expand to: their text, plus `bytesPerAliasedValue` for every value. */
export const maxAliasBytes = 64 * 2 ** 20;
export const bytesPerAliasedValue = 32;
