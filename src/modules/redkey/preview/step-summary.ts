/** Summarises the actions of a preview as the lines that `keelson redkey plan` prints. */

import { type JsonObject, sameJson } from "../../../formats/json.ts";
import type { KubeObject } from "../../../kube/objects/object.ts";
import { urlOf } from "../api/backup-record.ts";
import { externalSuffix, readSuffix } from "../api/names.ts";
import type { RevisionSpec } from "../api/schema.ts";
import type { Action } from "../decide/common/decision.ts";
import type { OwnedMetadata } from "../manifests/manifests.ts";
import type { Observed } from "../observe/observed.ts";
import { countSlots } from "../topology/model/slots.ts";

/** Actions of one kind are counted in one line, placed where the first of them occurred. */
export class StepSummary {
  readonly #counts = new Map<string, number>();

  get lines(): string[] {
    const counted = (count: number) => (_: string, noun: string) => `${count} ${noun}${count === 1 ? "" : "s"}`;
    return [...this.#counts].map(([text, count]) => text.replace(/\{(\w+)\}/, counted(count)));
  }

  get slotsToMove(): number {
    return this.#counts.get(moving) ?? 0;
  }

  get restarts(): number {
    return (this.#counts.get(replacing) ?? 0) + (this.#counts.get(replacingAll) ?? 0);
  }

  add(action: Action, observed: Observed): void {
    const [text, count = 1] = describe(action, observed);
    if (text !== undefined) this.#counts.set(text, (this.#counts.get(text) ?? 0) + count);
  }

  /** What follows from a revision once it is applied. `expired`: how many backups its retention has no room for. */
  addBackups(before: RevisionSpec | undefined, { backups }: RevisionSpec, expired: number): void {
    if (sameJson(before?.backups, backups)) return;
    const when = backups?.schedule ? `at ${backups.schedule} UTC` : "on request";
    this.#counts.set(
      backups ? `back up to bucket ${backups.s3.bucket} ${when}` : "stop the backups, and keep those that exist",
      1,
    );
    if (expired > 0) this.#counts.set("delete the oldest {backup}, with their files", expired);
  }
}

const moving = "move {slot}, with their keys";
const replacing = "replace {pod}, each once its keys are in another";
const replacingAll = "replace {pod} at once";

function describe(action: Action, observed: Observed): [text?: string, count?: number] {
  const { objects, spec, active, reachable } = observed;
  const isExternal = ({ kind, metadata }: JsonObject | KubeObject): boolean =>
    kind === "Service" &&
    (metadata as OwnedMetadata).name.slice(observed.redkey.metadata.name.length).endsWith(externalSuffix);
  switch (action.do) {
    case "apply":
      if (action.key === "readService" && !action.live)
        return [`add Service ${observed.redkey.metadata.name}${readSuffix}, for the replicas`];
      if (isExternal(action.manifest) && !action.live) return ["add {Service} for outside clients"];
      return action.key === "statefulSet" && observed.previousSpec === undefined && !action.live
        ? ["create {pod}", Number((action.manifest.spec as { replicas: number }).replicas)]
        : [];
    case "patch": {
      if (action.object.kind === "Pod")
        return ["labels", "annotations"].every((key) => key in Object(action.patch.metadata))
          ? ["relabel {pod} in place"]
          : [];
      const { replicas } = (action.patch.spec ?? {}) as { replicas?: number };
      const growth = replicas === undefined ? 0 : replicas - (objects.statefulSet?.spec.replicas ?? 0);
      return growth > 0
        ? ["add {pod}", growth]
        : growth < 0
          ? ["remove {pod}, left with no key of its own", -growth]
          : [];
    }
    case "delete":
      if (action.object.kind === "Pod") return [active.status?.wipes ? replacingAll : replacing];
      if (isExternal(action.object)) return ["delete {Service} for outside clients"];
      if (action.object === objects.service && spec.primaries > 0)
        return ["make the Service again, with an address of its own"];
      if (action.object.kind === "PersistentVolumeClaim") return ["delete {claim}"];
      return action.propagation === "Foreground" ? ["delete {pod}", observed.pods.length] : [];
    case "expand":
      return [`grow {claim} to ${action.storage}`];
    case "clusterStep": {
      const { step } = action;
      if (step.do === "move") return [moving, step.moves.reduce((sum, { slots }) => sum + countSlots(slots), 0)];
      return step.do === "failover"
        ? ["make {failover}"]
        : step.do === "replicate"
          ? ["attach {replica}", step.pairs.length]
          : [];
    }
    case "serverStep": {
      const { step } = action;
      if (step.do === "switchOver")
        return [
          spec.mode === "replication" ? "make {switchover}, with writes paused" : "make {handover} by replication",
        ];
      if (
        step.do === "follow" &&
        spec.mode === "replication" &&
        !reachable.find(({ uid }) => uid === step.pod.uid)?.server.replication
      )
        return ["attach {replica}"];
      if (step.do === "switchTls")
        return [
          `turn TLS ${step.isOn ? "on" : "off"}, live; clients are disconnected, and must ${step.isOn ? "use" : "stop using"} it from then on`,
        ];
      if (step.do === "loadCertificate" && step.isTls && spec.tls)
        return ["load the certificate and its settings, live"];
      if (step.do === "announce" && spec.externalAccess) return ["have each server announce its outside address, live"];
      if (step.do === "checkRules") return ["have a server check the users' rules, which a preview cannot"];
      if (step.do === "setRequirepass" && spec.externalAccess && !spec.auth?.secret)
        return ["close the default user with a generated password; clients must sign in as one of the users"];
      if (step.do === "setRequirepass")
        return [
          spec.auth?.secret ? `take the password from Secret ${spec.auth.secret}, live` : "turn the password off, live",
        ];
      const appendOnly = step.do === "configure" ? Object.fromEntries(step.pairs).appendonly : undefined;
      return appendOnly === "yes" ? ["set appendonly yes live, and wait for the new file"] : [];
    }
    case "setUsers": {
      const before = observed.previousSpec?.users ?? [];
      const changed = (spec.users ?? [])
        .filter((user) => !before.some((one) => sameJson(one, user)))
        .map(({ name }) => name);
      const removed = before.map(({ name }) => name).filter((name) => action.removed.includes(name));
      const parts = [
        ...(changed.length > 0 ? [`set user ${changed.join(", ")}`] : []),
        ...(removed.length > 0 ? [`remove user ${removed.join(", ")}, with its connections`] : []),
      ];
      return parts.length > 0 ? [`${parts.join("; ")}, live`] : [];
    }
    case "startTransfer":
      return [`restore the keys of ${urlOf(action.place)}, and then open the Service`];
    case "snapshot":
      return ["save {snapshot}, and wait for that"];
    case "reload":
      return [`set ${action.pairs.map(([name]) => name).join(", ")} live, on one server first`];
    case "issue":
    case "createBackup":
    case "setBackupStatus":
    case "cancelTransfer":
    case "tryStatefulSet":
    case "trySuccessor":
    case "setCondition":
    case "recordEvent":
      return [];
  }
}
