import { sameJson } from "../../formats/json.ts";
import type { KindSchema } from "../../formats/patch/schema.ts";
import { Client } from "../../kube/client/client.ts";
import type { Kind } from "../../kube/objects/object.ts";
import { Schemas } from "../target-writes/schemas.ts";
import { type Entry, Layer } from "./layer.ts";
import { LiveCache } from "./live-cache.ts";
import { hasSameContent, idOf, withMetadata } from "./objects.ts";
import { OverlayApi } from "./overlay-api.ts";
import { schemaIn } from "./patch-in-memory.ts";
import { type Admit, View } from "./view.ts";

let lastVersion = 0;

/**
 * The cluster as it would be after some writes. Its `client` reads the live cluster with those writes laid over it, and
 * keeps its own writes in memory. A module's own code can therefore run on it unchanged.
 */
export class Overlay extends View {
  readonly client: Client = Client.of(new OverlayApi(this, (entry) => this.#store(entry)));
  /** Called with each entry that is written or put. */
  readonly listeners = new Set<(entry: Entry) => void>();
  #written = new Map<string, Entry>();

  static over(client: Client, admit?: Admit): Overlay {
    const [live, schemas] = [new LiveCache(client), new Schemas(client)];
    const publishedSchema = ({ apiVersion, kind }: Kind): Promise<KindSchema | undefined> =>
      live.once(["schema", apiVersion, kind], () => schemas.of({ apiVersion, kind }));
    return new Overlay({ live, admit, publishedSchema }, new Layer());
  }

  /** An overlay on top of this one. Its writes stay in it. */
  fork(): Overlay {
    return new Overlay(this.shared, new Layer(this.layer));
  }

  /** An overlay with no writes: the cluster as it is today. */
  baseline(): Overlay {
    return new Overlay(this.shared, new Layer());
  }

  schemaOf(kind: Kind): Promise<KindSchema | undefined> {
    return schemaIn(this, kind);
  }

  /** Takes an entry of another overlay. That does not count as a write. */
  put(entry: Entry): void {
    this.layer.set(entry);
    this.shared.live.noteSecret(entry.object);
    for (const listener of [...this.listeners]) listener(entry);
  }

  /** What its client has written since the last call. */
  takeWritten(): Entry[] {
    const written = [...this.#written.values()];
    this.#written = new Map();
    return written;
  }

  #store(next: Entry): Entry {
    const { resource, ref, live, object } = next;
    const known = this.layer.find(resource, ref);
    const current = known ? known.object : live;
    if (hasSameContent(current, object) && sameJson(current?.metadata.managedFields, object?.metadata.managedFields))
      return { ...next, object: current };
    const entry = { ...next, object: object && withMetadata(object, { resourceVersion: `planned-${++lastVersion}` }) };
    this.#written.set(idOf(resource, ref), entry);
    this.put(entry);
    return entry;
  }
}
