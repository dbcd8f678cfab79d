/** The Operator object itself: its finalizer, its account and its status. `Host` runs its controllers. */

import { sameJson } from "../../formats/json.ts";
import type { LabelSelector } from "../../formats/selector.ts";
import { ignoring, UnavailableError } from "../../kube/errors.ts";
import { type Account, userOf } from "../../kube/rights.ts";
import { accountExists } from "../../runtime/accounts.ts";
import { type Context, type Controller, defineController } from "../../runtime/controller.ts";
import { setFinalizers } from "../../runtime/finalizer.ts";
import { done, type Outcome } from "../../runtime/outcome.ts";
import { replaceStatus } from "../../runtime/status.ts";
import { Operator, retractFinalizer } from "./api/kind.ts";
import type { Host } from "./host/host.ts";
import { operatorOutlook } from "./status/health.ts";
import { newFailure, statusFor } from "./status/status.ts";
import type { Trouble } from "./status/trouble.ts";

export interface ControllerSettings {
  /** For Operators that name no account. Without one, they run as the operator itself. */
  readonly defaultAccount?: Account;
  /** Serve only the Operators that match. */
  readonly selector?: LabelSelector;
}

/** When each Operator's status was last written, and since when it has been syncing. */
interface Reporting {
  readonly uid: string;
  writtenMs: number;
  syncingSinceMs?: number;
  timer?: NodeJS.Timeout;
}

const statusIntervalMs = 2000;
/** Syncing is not worth a write until it has lasted this long: for a new spec, and for one already reported on. */
const syncingGraceMs = { fresh: 2000, reported: 30_000 };

export function operatorController(host: Host, { defaultAccount, selector }: ControllerSettings): Controller {
  const watched = { ...Operator, labelSelector: selector };
  const reporting = new Map<string, Reporting>();
  let hasStarted = false;
  const forget = ({ name }: { name: string }): void => {
    clearTimeout(reporting.get(name)?.timer);
    reporting.delete(name);
    host.remove(name);
  };
  return defineController({
    name: "operator",
    for: watched,
    conditions: ["Ready"],
    outlook: operatorOutlook,
    forget,
    async reconcile(cached, context): Promise<Outcome> {
      if (!hasStarted) host.expect(context.cache.list(watched).map(({ metadata }) => metadata.name));
      hasStarted = true;
      const { name, uid, deletionTimestamp, finalizers = [] } = cached.metadata;
      if (reporting.has(name) && reporting.get(name)?.uid !== uid) forget({ name });
      const isDeleting = deletionTimestamp !== undefined;
      const retracts =
        cached.spec.deletionPolicy === "Delete" && (!isDeleting || finalizers.includes(retractFinalizer));
      const release = async (): Promise<Outcome> => {
        forget({ name });
        await setFinalizers(context.client, cached, { remove: [retractFinalizer] });
        return done();
      };
      if (isDeleting && !retracts) return release();
      const change = { [retracts ? "add" : "remove"]: [retractFinalizer] };
      const operator = await setFinalizers(context.client, cached, change).catch((error: unknown) => {
        // Until it is known, every controller that uses a view waits for it.
        const { controllers } = cached.spec;
        const obstacle = stopped("its finalizer cannot be written");
        if (!host.roster(name))
          host.set({ name, uid, controllers, obstacle, notify: context.notify, onChange: () => undefined });
        throw error;
      });
      if (operator === undefined) return done();

      const { controllers, serviceAccountRef, suspend } = operator.spec;
      const account = serviceAccountRef ?? defaultAccount;
      const obstacle = suspend ? stopped("spec.suspend is true") : account && (await obstacleIn(account, context));
      const state = reporting.get(name) ?? { uid, writtenMs: Number.NEGATIVE_INFINITY };
      reporting.set(name, state);
      host.set({
        name,
        uid,
        controllers,
        obstacle,
        isDeleting,
        account: account && { user: userOf(account), isOwn: serviceAccountRef !== undefined },
        written: retracts ? (operator.status?.written ?? []) : undefined,
        notify: context.notify,
        onChange: () => wakeSoon(state, context),
      });
      const standings = host.standings(name);
      const written = host.roster(name)?.written;
      if (isDeleting && written?.length === 0) return release();

      const nowMs = performance.now();
      const { generation } = operator.metadata;
      const isReported = operator.status?.observedGeneration === generation;
      state.syncingSinceMs = standings.some(({ trouble }) => trouble?.is === "syncing")
        ? (state.syncingSinceMs ?? nowMs)
        : undefined;
      const graceMs =
        (state.syncingSinceMs ?? Number.NEGATIVE_INFINITY) + syncingGraceMs[isReported ? "reported" : "fresh"] - nowMs;
      const again = done(graceMs > 0 ? graceMs : undefined);
      if (graceMs > 0 && !isReported) return again;
      const status = statusFor({
        before: operator.status,
        generation,
        standings,
        written,
        sparesSyncing: graceMs > 0,
        nowMs: Date.now(),
      });
      if (sameJson(status, operator.status)) return again;
      if (nowMs < state.writtenMs + statusIntervalMs) return done(state.writtenMs + statusIntervalMs - nowMs);
      await replaceStatus(context.client, operator, status).catch(ignoring(404));
      state.writtenMs = performance.now();

      const ready = suspend ? undefined : newFailure(operator.status, status);
      if (ready !== undefined) {
        context.notify({ type: "Warning", reason: ready.reason, message: ready.message });
        context.log.warn({ reason: ready.reason, error: ready.message }, "not ready");
      }
      return again;
    },
  });
}

/** Every batch may change the standing, so they are gathered. */
function wakeSoon(state: Reporting, { wake }: Context): void {
  const delayMs = Math.max(
    state.syncingSinceMs === undefined ? 500 : 20,
    state.writtenMs + statusIntervalMs - performance.now(),
  );
  state.timer ??= setTimeout(() => {
    state.timer = undefined;
    wake();
  }, delayMs).unref();
}

async function obstacleIn(account: Account, context: Context): Promise<Trouble | undefined> {
  try {
    if (await accountExists(account, context)) return undefined;
    return stopped(`there is no ServiceAccount ${account.namespace}/${account.name}`);
  } catch (error) {
    if (error instanceof UnavailableError) return stopped(error.message);
    throw error;
  }
}

function stopped(message: string): Trouble {
  return { is: "stopped", message };
}
