import type { Labels } from "../../formats/selector.ts";
import type { Informers } from "../../kube/cache/informers.ts";
import type { Client } from "../../kube/client/client.ts";
import type { RbacRule } from "../../kube/rbac/access-review.ts";
import type { KeyPair } from "../certificates/rotation.ts";
import type { Scope } from "../controller/cache.ts";
import type { Controller } from "../controller/controller.ts";
import type { Log } from "../log.ts";
import type { Metrics } from "../metrics/metrics.ts";
import type { Webhook } from "../webhook/admission.ts";

/** The operator's own pods, as the peer of a NetworkPolicy. With no labels, every pod in the namespace. */
export interface OperatorPods {
  readonly namespace: string;
  readonly podLabels: Labels;
}

export interface ModuleSetup {
  /** The operator's own user name. */
  readonly self: string;
  /** Where the operator keeps its Lease and Secrets. */
  readonly namespace: string;
  readonly scope: Scope;
  /** The optional modules that do not run, because RBAC rules are missing. */
  readonly leftOut: readonly string[];
  /** For work outside a reconcile. Its writes are refused while this process does not lead. */
  readonly client: Client;
  /** For a module that consumes streams of changes itself. */
  readonly informers: Informers;
  /** The serving certificate, renewed in place. If the operator has one, it is there before any service starts. */
  readonly certificate: { current?: KeyPair };
  readonly metrics: Metrics;
  readonly log: Log;
}

/** Work beside the controllers, such as `Workers` with keys of their own. It runs only while this process leads. */
export interface Service {
  /** `abort` cuts short whatever is running. */
  start(abort: AbortSignal): void;
  /** Starts nothing more, and resolves when what was running has ended. */
  drain(): Promise<void>;
}

export interface Module {
  /** Names its Lease and its field manager, `keelson-<name>`. */
  readonly name: string;
  /** Its kinds, or those its users choose, come from CRDs: watches then notice a new CRD at once. */
  readonly followsCrds?: boolean;
  /** The RBAC rules that it cannot work without, in each watched namespace. Checked before it starts. */
  readonly rbacRules: readonly RbacRule[];
  /** If a rule is missing, for it or for the webhooks' certificate, it is left out and the other modules run. */
  readonly optional?: boolean;
  setUp(setup: ModuleSetup): {
    readonly controllers?: readonly Controller[];
    readonly services?: readonly Service[];
    /** Served by every replica, leader or not. */
    readonly webhooks?: readonly Webhook[];
  };
}
