/** An in-memory model of a Redkey's Kubernetes objects, in which every action succeeds at once and every pod starts. */

import { randomUUID } from "node:crypto";
import { hashJson } from "../../../formats/hash.ts";
import { type Json, sameJson } from "../../../formats/json.ts";
import { applyMergePatch } from "../../../formats/patch/merge-patch.ts";
import type { Pod, StatefulSet } from "../../../kube/objects/kinds.ts";
import { controlledBy, type KubeObject } from "../../../kube/objects/object.ts";
import { secretText } from "../../../kube/objects/secret-data.ts";
import { announceVolume, confKey, ordinalOf, serverContainer, templateAnnotation, tlsVolume } from "../api/names.ts";
import type { RevisionStatus } from "../api/schema.ts";
import { usersFingerprint } from "../decide/access/users.ts";
import type { Action, Apply } from "../decide/common/decision.ts";
import { storedPasswords } from "../manifests/auth-secret.ts";
import { hasVolume } from "../manifests/pod-spec.ts";
import type { Transfer } from "../observe/backups.ts";
import { objectKeys } from "../observe/objects.ts";
import { emptyHistory, type Objects, type Snapshot } from "../observe/observed.ts";
import type { PersistentVolumeClaim, Service } from "../observe/watched.ts";
import { valueIn } from "../redis-conf/change.ts";
import { isAppendOnly } from "../redis-conf/data-files.ts";
import { maxmemoryFor, memoryLimitOf } from "../redis-conf/memory.ts";
import { ServerModel } from "./server-model.ts";

export type ModelObjects = Pick<Snapshot, "objects" | "pvcs" | "labelledPods" | "podServices">;

export class KubernetesModel {
  history = emptyHistory();
  #objects: Objects;
  #pvcs: readonly PersistentVolumeClaim[];
  readonly #pods = new Map<number, Pod>();
  readonly #podServices: Map<string, Service>;
  readonly #servers: ServerModel;
  #transfer: Transfer | undefined;

  /** `nodes` is what the status says of the servers, and `password` stands for the one that they have. */
  constructor(found: ModelObjects, nodes: RevisionStatus["nodes"], isCluster: boolean, password: string | undefined) {
    this.#objects = found.objects;
    this.#pvcs = found.pvcs;
    this.#podServices = new Map(found.podServices);
    this.#servers = new ServerModel(isCluster);
    const { statefulSet } = found.objects;
    for (let ordinal = 0; statefulSet && ordinal < (statefulSet.spec.replicas ?? 0); ordinal++) {
      const live = found.labelledPods.find(
        ({ metadata }) => metadata.name === `${statefulSet.metadata.name}-${ordinal}`,
      );
      this.#startPod(statefulSet, ordinal, password, live, nodes);
    }
  }

  get state(): ModelObjects & Pick<Snapshot, "replies" | "history" | "transfer"> {
    const [objects, pvcs, labelledPods] = [this.#objects, this.#pvcs, [...this.#pods.values()]];
    const [podServices, replies, transfer] = [new Map(this.#podServices), this.#servers.replies(), this.#transfer];
    return { objects, pvcs, labelledPods, podServices, replies, transfer, history: this.history };
  }

  /** For a Redkey that is yet to be restored. */
  emptyServers(): void {
    this.#servers.hasKeys = false;
  }

  /** `isDurable`: a pod that is deleted comes back with its keys. */
  applyActions(actions: readonly Action[], isDurable: boolean): void {
    for (const action of actions) {
      if (action.do === "apply") this.#apply(action);
      else if (action.do === "patch")
        this.#replace(action.object, (live) => applyMergePatch(live as never, action.patch));
      else if (action.do === "clusterStep") this.#servers.applyClusterStep(action.step);
      else if (action.do === "serverStep") this.#servers.applyServerStep(action.step);
      else if (action.do === "delete") this.#delete(action, isDurable);
      else if (action.do === "setUsers")
        this.history.users.set(action.pod.server.runId, usersFingerprint(action.users, action.removed, ""));
      else if (action.do === "startTransfer") {
        const summary = { time: "", keys: 0, bytes: 0, shards: action.shards.length, engine: "" };
        this.#transfer = { id: action.id, runIds: action.runIds, endedMs: 0, summary };
      } else if (action.do === "snapshot") {
        this.#servers.configure(action.pod, [["save", action.save ?? "default"]]);
        this.history.snapshotted.add(action.pod.server.runId);
      } else if (action.do === "reload") {
        for (const write of action.file) this.#apply(write);
        for (const pod of action.pods) this.#servers.configure(pod, action.pairs);
        for (const { server } of action.pods) this.history.reloaded.add(server.runId);
      }
    }
    this.#runStatefulSet();
  }

  #apply({ key, manifest, live }: Apply): void {
    if (key === "podService" || key === "externalService") {
      const service = withAddresses(manifest as unknown as Service);
      if (key === "podService") this.#podServices.set(service.metadata.name, service);
      else this.#objects = { ...this.#objects, externalService: service };
      return;
    }
    const wanted = manifest as unknown as StatefulSet;
    const earlier = live as StatefulSet | undefined;
    const metadata = { ...wanted.metadata, uid: earlier?.metadata.uid ?? randomUUID() };
    // Compare by hash annotation, so that the API server's defaults do not make two templates differ.
    const isSameTemplate =
      earlier &&
      sameJson(earlier.metadata.annotations?.[templateAnnotation], metadata.annotations?.[templateAnnotation]);
    const updateRevision =
      (isSameTemplate && earlier.status?.updateRevision) || hashJson(wanted.spec?.template ?? null, 16);
    this.#objects = {
      ...this.#objects,
      [key]: { ...wanted, metadata, ...(key === "statefulSet" && { status: { updateRevision } }) },
    };
  }

  #delete({ object, propagation }: Extract<Action, { do: "delete" }>, isDurable: boolean): void {
    if (object.kind === "Pod" && !isDurable) this.#servers.remove(object.metadata.name);
    if (object.kind === "StatefulSet" && propagation !== "Orphan") this.#removePodsFrom(0);
    if (object.kind === "Service") this.#podServices.delete(object.metadata.name);
    this.#replace(object, () => undefined);
  }

  #replace({ kind, metadata: { name } }: KubeObject, change: (live: KubeObject) => Json | undefined): void {
    const changed = <T extends KubeObject>(live: T): T[] =>
      live.kind === kind && live.metadata.name === name
        ? ([(change(live) as T | undefined) ?? []].flat() as T[])
        : [live];
    const objects = objectKeys.flatMap((key) =>
      [this.#objects[key] ?? []]
        .flat()
        .flatMap(changed)
        .map((one) => [key, one]),
    );
    this.#objects = Object.fromEntries(objects);
    this.#pvcs = this.#pvcs.flatMap(changed);
    const pod = this.#pods.get(ordinalOf(name));
    const [next] = pod ? changed(pod) : [];
    if (next) this.#pods.set(ordinalOf(name), next);
    else this.#pods.delete(ordinalOf(name));
  }

  #runStatefulSet(): void {
    const { statefulSet } = this.#objects;
    if (statefulSet === undefined) return;
    const size = statefulSet.spec.replicas ?? 0;
    this.#removePodsFrom(size);
    for (let ordinal = 0; ordinal < size; ordinal++) {
      const pod = this.#pods.get(ordinal);
      if (pod)
        this.#pods.set(ordinal, {
          ...pod,
          metadata: { ...pod.metadata, ownerReferences: [controlledBy(statefulSet)] },
        });
      else this.#startPod(statefulSet, ordinal, storedPasswords(this.#objects).current);
    }
  }

  #removePodsFrom(first: number): void {
    for (const [ordinal, { metadata }] of this.#pods) {
      if (ordinal < first) continue;
      this.#servers.remove(metadata.name);
      this.#pods.delete(ordinal);
    }
  }

  #startPod(
    owner: StatefulSet,
    ordinal: number,
    password?: string,
    live?: Pod,
    nodes: RevisionStatus["nodes"] = {},
  ): void {
    const { template } = owner.spec;
    const name = `${owner.metadata.name}-${ordinal}`;
    const labels = { ...template.metadata?.labels, "controller-revision-hash": owner.status?.updateRevision };
    const fresh = { ...template.metadata, labels, name, uid: randomUUID() };
    const metadata = {
      ...(live?.metadata ?? fresh),
      deletionTimestamp: undefined,
      ownerReferences: [controlledBy(owner)],
    };
    const spec = { ...(live?.spec ?? template.spec), readinessGates: undefined };
    const containerStatuses = [{ name: serverContainer, restartCount: 0, state: { running: {} } }];
    const status = { podIP: name, hostIP: "node", containerStatuses, conditions: [{ type: "Ready", status: "True" }] };
    this.#pods.set(ordinal, { apiVersion: "v1", kind: "Pod", metadata, spec, status } as unknown as Pod);

    const conf = this.#objects.configMap?.data?.[confKey] ?? "";
    const maxmemoryBytes = maxmemoryFor(conf, memoryLimitOf(spec));
    const evicts = valueIn(conf, "maxmemory-policy")?.startsWith("allkeys-") === true;
    const included = [
      hasVolume({ spec }, tlsVolume) ? secretText(this.#objects.tlsSecret, "tls.conf") : "",
      (hasVolume({ spec }, announceVolume) && this.#objects.configMap?.data?.[`${name}.conf`]) || "",
    ];
    const start = { password, evicts, isAppendOnly: isAppendOnly(conf), conf: [conf, ...included].join("\n") };
    this.#servers.start(
      name,
      { ...start, maxmemoryBytes: Number.isFinite(maxmemoryBytes) ? maxmemoryBytes : 0 },
      nodes[name],
    );
  }
}

/** With what the API server and a load balancer would give it. */
function withAddresses(service: Service): Service {
  const { name } = service.metadata;
  const ports = service.spec?.ports?.map((port) => ({ ...port, nodePort: 30_000 }));
  const status = { loadBalancer: { ingress: [{ hostname: name }] } };
  return { ...service, spec: { ...service.spec, clusterIP: name, ports }, status };
}
