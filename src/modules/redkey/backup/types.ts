/** The engine's interface, for callers that load `engine.ts` only when they need it. */
export type { Bucket, Location, Progress, Shard, Summary, TransferContext } from "./transfer/types.ts";
