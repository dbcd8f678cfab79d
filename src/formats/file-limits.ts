/** What a file may hold. Each limit is checked before the memory that it guards is taken. */

export const maxFileBytes = 256 * 2 ** 20;
/** Far below what the call stack allows to the code that walks values. */
export const maxFileDepth = 256;
export const maxJsonValues = 20_000_000;
/** In one document, all of which the `yaml` package holds in memory twice over. */
export const maxYamlTokens = 10_000_000;
/** What all the aliases of a file stand for, counting the length of each string and `bytesPerValue` for every value. */
export const maxAliasBytes = 64 * 2 ** 20;
export const bytesPerValue = 32;

/** A fault in a file, whose name the caller adds. It never quotes the text, which may hold a credential. */
export class FileFault extends Error {
  override readonly name = "FileFault";
  readonly line: number;

  constructor(line: number, problem: string) {
    super(problem);
    this.line = line;
  }
}

export const tooDeep = `nested more than ${maxFileDepth} levels deep`;
