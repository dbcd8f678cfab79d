/** How `keelson status` reads a module's objects and their health, with no operator running. */
import type { Client } from "../../kube/client/client.ts";
import type { KubeObject, Resource } from "../../kube/objects/object.ts";
import type { Health } from "../status/health.ts";
import type { Watched } from "./cache.ts";

export interface ObjectHealth {
  readonly object: KubeObject;
  readonly health: Health;
  /** For a workload with no migration of its own: those that it waits for, as `deployment/NAME`. */
  readonly waitsFor?: readonly string[];
}

export interface HealthSource {
  readonly kind: Resource;
  /** Other kinds whose changes can change the health. */
  readonly related?: readonly Watched[];
  /** Few of its objects concern Keelson, so a user who may not read the kind is not told so. */
  readonly isMinor?: boolean;
  list(client: Client, namespace: string | undefined, nowMs: number): Promise<ObjectHealth[]>;
}

/** For a kind whose health follows from the object alone. */
export function healthSource<T extends KubeObject>(
  kind: Resource<T>,
  healthOf: (object: T, nowMs: number) => Health,
): HealthSource {
  return {
    kind,
    async list(client, namespace, nowMs): Promise<ObjectHealth[]> {
      const objects = await client.list(kind, kind.namespaced ? { namespace } : {});
      return objects.map((object) => ({ object, health: healthOf(object, nowMs) }));
    },
  };
}
