import type { JsonObject } from "../../../../formats/json.ts";
import type { KubeObject } from "../../../../kube/objects/object.ts";
import type { Scope } from "../../../../runtime/controller/cache.ts";
import type { Priority } from "../../../../runtime/queue/work-queue.ts";
import type { ObjectWriterOptions } from "../../act/object-writer.ts";
import type { SourceObject } from "../../api/objects.ts";
import type { Digest } from "../../api/ownership.ts";
import type { Rules } from "../../decide/plan.ts";
import type { Retention } from "../../decide/retention.ts";
import type { ContentRules } from "../../decide/rows/content.ts";
import type { Clock } from "../../observe/clock.ts";
import type { NativeSource } from "../../observe/sources/native-source.ts";
import type { TargetWatchOptions } from "../../observe/target-watch.ts";
import type { TargetConfig } from "../../spec/parse.ts";
import type { ControllerMetrics } from "../../status/metrics.ts";

/** What one controller asks the host about the others. A controller is upstream if its rows can reach this one. */
export interface HostQueries {
  readonly isPaused: () => boolean;
  /** Whether it is safe to sweep: to retract objects from an earlier run that have had no row in this one. */
  readonly maySweep: () => boolean;
  /** No row fails or waits for a trigger, in this controller or upstream. */
  readonly hasAllRows: () => boolean;
  /** Whether a row fails, in this controller or upstream. */
  readonly anyRowFails: () => boolean;
  /** A Secret feeds the controller, directly or through views. */
  readonly isSensitive: () => boolean;
  /** The owner keys of the Operator's removed controllers. For a removed controller, those of the present ones. */
  readonly relatedOwners: () => readonly string[];
  /** A hash of the specs of this controller and of those whose views it reads. */
  readonly revision: () => string | undefined;
  /** No view that it reads still holds an object that an earlier spec wrote. */
  readonly viewsAreCurrent: () => boolean;
  /** Whether this controller, or one upstream of it, writes an explicit null for this key. */
  readonly writesNull: (key: string) => boolean;
  readonly isRunning: (ownerKey: string) => boolean;
  /** Whether the object was written under an earlier revision of its controller, which has yet to update it. */
  readonly awaitsEdit: (object: KubeObject) => boolean;
  /** Whether an edit of another controller has changed a source of this one, or of one upstream, in this batch. */
  readonly followsEdit: () => boolean;
}

/** What a native target or a view target needs from its controller. */
export interface TargetOptions extends HostQueries {
  readonly contentRules: ContentRules;
  readonly rules: Rules;
  readonly retractDelayMs: number;
  /** The pipeline's text. Words that appear in it are not secret, so messages may quote them. */
  readonly program: string;
  readonly clock: Clock;
  readonly metrics: ControllerMetrics;
  readonly policy: () => Pick<Retention, "deletes" | "controller">;
  /** The native objects that these source objects were made from, followed through views. */
  readonly originObjects: (sources: Iterable<string>, visited?: Set<object>) => Iterable<SourceObject>;
  /** Asks for a batch. */
  readonly wake: () => void;
  readonly onStateChange: () => void;
  readonly onClash: (object: string) => void;
  readonly onUnexpectedError: (error: unknown) => void;
}

export interface NativeTargetOptions extends TargetOptions, ObjectWriterOptions {
  readonly config: TargetConfig;
  readonly formerDigest: Digest;
  readonly createWhen: ((row: JsonObject) => boolean) | undefined;
  readonly scope: Scope;
  readonly likelyNamespaces: readonly string[];
  readonly removed: TargetWatchOptions["removed"];
  /** The controller's sources that have the same kind as this target. */
  readonly sources: readonly NativeSource[];
  readonly readsViews: boolean;
  readonly enqueue: (key: string, priority: Priority) => void;
}
