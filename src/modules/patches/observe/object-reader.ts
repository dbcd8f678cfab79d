import type { JsonObject } from "../../../formats/json.ts";
import type { KindSchema } from "../../../formats/patch/schema.ts";
import type { Kind, KubeObject, ObjectRef, Resource } from "../../../kube/objects/object.ts";

/** An object that templates and patches see as plain JSON. */
export type Subject = KubeObject & JsonObject;

/** One object, or with no name a list. */
export interface Read {
  readonly resource: Resource;
  readonly namespace: string | undefined;
  readonly name: string | undefined;
  /** Which parts a template worked out. They may differ for every target, and may hold what a Secret holds. */
  readonly computed: { readonly namespace: boolean; readonly name: boolean };
}

/** What a template can see: a cluster through one account's eyes, or a set of files. Its errors are `Failure`s. */
export interface World {
  readonly signal?: AbortSignal;
  resolve(kind: Kind, isComputed?: boolean): Promise<Resource>;
  /** At most one object if the read has a name. */
  read(read: Read): Promise<readonly Subject[]>;
  schema(kind: Kind): Promise<KindSchema>;
}

/** `world` asked once for each thing, so that all the rounds of a pass see the same. */
export function snapshot(world: World): World & { readonly seen: ReadonlyMap<Read, readonly Subject[]> } {
  const answers = new Map<string, Promise<readonly Subject[]>>();
  const seen = new Map<Read, readonly Subject[]>();
  const ask = async (read: Read): Promise<readonly Subject[]> => {
    const found = await world.read(read);
    seen.set(read, found);
    return found;
  };
  return {
    ...world,
    seen,
    read: (read) => {
      const key = JSON.stringify([read.resource.apiVersion, read.resource.kind, read.namespace, read.name]);
      const answer = answers.get(key) ?? ask(read);
      answers.set(key, answer);
      return answer;
    },
  };
}

/** `world` as it would be if `object` were stored. A template that reads its own target then sees its own effect. */
export function supposing(object: Subject, world: World): World {
  return {
    ...world,
    read: async (read) => (await world.read(read)).map((found) => (isSameObject(found, object) ? object : found)),
  };
}

export function isReadOf(read: Read, { apiVersion, kind }: Kind, ref: Partial<ObjectRef>): boolean {
  const { resource, namespace, name } = read;
  return (
    name === ref.name && namespace === ref.namespace && resource.kind === kind && resource.apiVersion === apiVersion
  );
}

/** `world`, with the request for `early` already on its way. Its answer serves once; if it fails, it is made again. */
export function readingAhead(world: World, early: Read): World {
  let answer: Promise<readonly Subject[] | undefined> | undefined = world.read(early).catch(() => undefined);
  return {
    ...world,
    read: async (read) => {
      if (!isReadOf(early, read.resource, read)) return world.read(read);
      const asked = answer;
      answer = undefined;
      return (await asked) ?? world.read(read);
    },
  };
}

export function isSameObject(left: KubeObject, right: KubeObject): boolean {
  return (
    left.metadata.name === right.metadata.name &&
    left.metadata.namespace === right.metadata.namespace &&
    left.kind === right.kind &&
    left.apiVersion === right.apiVersion
  );
}
