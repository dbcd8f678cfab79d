import type { Scope } from "../../../../runtime/controller/cache.ts";
import type { Log } from "../../../../runtime/log.ts";
import type { Priority } from "../../../../runtime/queue/work-queue.ts";
import type { EventReport } from "../../../../runtime/status/events.ts";
import type { NotReadyReason } from "../../api/not-ready.ts";
import type { ControllerSpec, WrittenKind } from "../../api/schema.ts";
import type { Cluster } from "../../cluster/cluster.ts";
import type { CompileOptions } from "../../engine/engine.ts";
import type { Clock } from "../../observe/clock.ts";
import type { MetricsFactory } from "../../status/metrics.ts";
import type { Views } from "../../views/store.ts";

/** An Operator, whether it came from a cluster, a file or a program. */
export interface OperatorDefinition {
  readonly name: string;
  /** The HMAC key for digests of the values that it writes to Secrets. Readers of those Secrets must not know it. */
  readonly digestKey: string;
  /** The key that annotations of format 1 used, if that was different. */
  readonly formerDigestKey?: string;
  readonly controllers: readonly ControllerSpec[];
  /** Whom to impersonate, and whether the Operator named that account itself. */
  readonly account?: { readonly user: string; readonly isOwn: boolean };
  /** Stops all its controllers, as suspension does. */
  readonly blockedBy?: NotReadyReason;
  /** `deletionPolicy` is `Delete`. */
  readonly deletes?: boolean;
  /** `status.written`: the kinds that earlier specs may have written. */
  readonly written?: readonly WrittenKind[];
  /** Its views are gone, and all that it has written is being retracted. */
  readonly isDeleting?: boolean;
  /** Called when the state of one of its controllers may have changed. */
  readonly onChange: () => void;
  readonly recordEvent: (notice: EventReport) => void;
}

/** What all the Operators of a process share. */
export interface HostDependencies {
  readonly clusterFor: (user: string | undefined) => Cluster;
  readonly views: Views;
  readonly scope: Scope;
  readonly clock: Clock;
  readonly controllerMetrics: MetricsFactory;
  readonly log: Log;
  readonly compile?: CompileOptions;
  /** For the rows and the source objects of all controllers together. */
  readonly memoryBytes?: number;
  /** For previews, which show rows with fields that nothing reads. */
  readonly keepsWholeObjects?: boolean;
  /** Adds a key to the write queue, which calls `Host.work` with it. */
  readonly enqueue: (key: string, priority: Priority) => void;
}
