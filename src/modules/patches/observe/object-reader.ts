import type { KindSchema } from "../../../formats/patch/schema.ts";
import type { Kind, ObjectRef, Resource } from "../../../kube/objects/object.ts";
import { isSameObject, type Unstructured } from "../api/object.ts";

/** A request for one object, or for a list if it has no name. */
export interface ReadRequest {
  readonly resource: Resource;
  readonly namespace: string | undefined;
  readonly name: string | undefined;
  /** Which parts a template computed. They may differ for every target, and may hold a Secret's value. */
  readonly computed: { readonly namespace: boolean; readonly name: boolean };
}

/** Read-only access to objects: in a cluster as one user, or in a set of files. Its errors are `Failure`s. */
export interface ObjectReader {
  readonly signal?: AbortSignal;
  resolve(kind: Kind, isComputed?: boolean): Promise<Resource>;
  /** At most one object if the read has a name. */
  read(read: ReadRequest): Promise<readonly Unstructured[]>;
  schema(kind: Kind): Promise<KindSchema>;
}

export interface MemoizingReader extends ObjectReader {
  /** All that has been read so far. */
  readonly results: ReadonlyMap<ReadRequest, readonly Unstructured[]>;
}

/** Makes each request once, so that repeated renders of a template see the same objects. */
export function memoizingReader(reader: ObjectReader): MemoizingReader {
  const answers = new Map<string, Promise<readonly Unstructured[]>>();
  const results = new Map<ReadRequest, readonly Unstructured[]>();
  const ask = async (read: ReadRequest): Promise<readonly Unstructured[]> => {
    const found = await reader.read(read);
    results.set(read, found);
    return found;
  };
  return {
    ...reader,
    results,
    read: (read) => {
      const key = JSON.stringify([read.resource.apiVersion, read.resource.kind, read.namespace, read.name]);
      const answer = answers.get(key) ?? ask(read);
      answers.set(key, answer);
      return answer;
    },
  };
}

/** Reads as if `object` were already stored. A template that reads its own target then sees its own effect. */
export function withObjectReplaced(object: Unstructured, reader: ObjectReader): ObjectReader {
  return {
    ...reader,
    read: async (read) => (await reader.read(read)).map((found) => (isSameObject(found, object) ? object : found)),
  };
}

export function isReadOf(read: ReadRequest, { apiVersion, kind }: Kind, ref: Partial<ObjectRef>): boolean {
  const { resource, namespace, name } = read;
  return (
    name === ref.name && namespace === ref.namespace && resource.kind === kind && resource.apiVersion === apiVersion
  );
}

/** Sends the `prefetched` request at once. Its answer is used for one read; if it fails, that read sends it again. */
export function withPrefetch(reader: ObjectReader, prefetched: ReadRequest): ObjectReader {
  let answer: Promise<readonly Unstructured[] | undefined> | undefined = reader.read(prefetched).catch(() => undefined);
  return {
    ...reader,
    read: async (read) => {
      if (!isReadOf(prefetched, read.resource, read)) return reader.read(read);
      const asked = answer;
      answer = undefined;
      return (await asked) ?? reader.read(read);
    },
  };
}
