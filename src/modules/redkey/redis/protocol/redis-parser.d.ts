/** The part of redis-parser that Keelson uses. The package ships no types. */
declare module "redis-parser" {
  interface Options {
    readonly returnBuffers: true;
    returnReply(reply: unknown): void;
    returnError(error: Error): void;
    returnFatalError(error: Error): void;
  }

  export default class Parser {
    constructor(options: Options);
    execute(chunk: Buffer): void;
  }
}
