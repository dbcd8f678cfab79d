import { hashJson } from "../../formats/hash.ts";
import { covers, type JsonObject } from "../../formats/json.ts";
import { controllerOf, type KubeObject } from "../../kube/objects.ts";
import type { Watched } from "../../runtime/cache.ts";
import type { Context } from "../../runtime/controller.ts";
import { Halt } from "./halt.ts";
import { inheritFields } from "./inherit-fields.ts";
import type { Redkey } from "./kind.ts";

const hashAnnotation = "keelson.dev/applied";

/** The objects of one Redkey. One of the same name that is not its own is never touched. */
export class Owned {
  readonly #owner: Redkey;
  readonly #context: Context;
  /** By kind, the version that our last apply left: the server may spell a value in its own way. */
  readonly #applied: Map<string, string>;

  constructor(owner: Redkey, context: Context, applied: Map<string, string>) {
    this.#owner = owner;
    this.#context = context;
    this.#applied = applied;
  }

  get<T extends KubeObject>(watched: Watched<T>, suffix = ""): T | undefined {
    const found = this.#context.cache.get(watched, this.#refOf(suffix));
    return found && this.#isOurs(found) ? found : undefined;
  }

  /** Throws `Halt` if the name is another's. Resolves to ours, even if it has lost its labels and left the cache. */
  async claim<T extends KubeObject>(watched: Watched<T>, suffix = ""): Promise<T | undefined> {
    const found = this.get(watched, suffix) ?? (await this.#context.client.get(watched, this.#refOf(suffix)));
    if (found === undefined || this.#isOurs(found)) return found;
    const owner = controllerOf(found);
    const isLeftOver = owner?.kind === this.#owner.kind && owner.name === this.#owner.metadata.name;
    const what = `${watched.kind} ${found.metadata.name}`;
    if (isLeftOver)
      throw new Halt("EarlierObject", `${what} belongs to an earlier Redkey of this name, and is not gone yet`);
    throw new Halt(
      "ForeignObject",
      `${what} exists and does not belong to this Redkey; remove it, or choose another name`,
    );
  }

  /** Resolves to whether it had to write. Not for a Secret, whose hash would let a password be guessed. */
  async ensure(watched: Watched, manifest: JsonObject, live: KubeObject | undefined): Promise<boolean> {
    const metadata = manifest.metadata as JsonObject;
    const annotations = {
      ...(metadata.annotations as JsonObject),
      [hashAnnotation]: hashJson(manifest, 16),
    };
    const wanted = { ...manifest, metadata: { ...metadata, annotations } };
    const versionOf = ({ metadata: { uid, generation, resourceVersion, labels } }: KubeObject): string =>
      hashJson([uid, generation ?? resourceVersion, labels, wanted], 16);
    const resourceVersion =
      live && !controllerOf(live)
        ? await inheritFields(this.#context.client, watched, live)
        : live?.metadata.resourceVersion;
    if (live !== undefined && (covers(live as never, wanted) || this.#applied.get(watched.kind) === versionOf(live)))
      return false;
    const guarded = { ...wanted, metadata: { ...wanted.metadata, resourceVersion } };
    const result = await this.#context.client.apply(watched, guarded as never, { force: true });
    this.#applied.set(watched.kind, versionOf(result));
    return result.metadata.resourceVersion !== live?.metadata.resourceVersion;
  }

  async delete(
    object: KubeObject,
    propagationPolicy: "Foreground" | "Background" | "Orphan" = "Background",
  ): Promise<void> {
    const { apiVersion, kind, metadata } = object;
    if (metadata.deletionTimestamp !== undefined) return;
    await this.#context.client.delete({ apiVersion, kind }, metadata, {
      propagationPolicy,
      preconditions: { uid: metadata.uid },
    });
  }

  #isOurs(object: KubeObject): boolean {
    // Redkey Operator's agent names the Redkey as an owner, but not as the controller.
    const controller = controllerOf(object);
    const owners = controller ? [controller] : (object.metadata.ownerReferences ?? []);
    return owners.some(({ uid }) => uid === this.#owner.metadata.uid);
  }

  #refOf(suffix: string): { namespace: string | undefined; name: string } {
    return { namespace: this.#owner.metadata.namespace, name: `${this.#owner.metadata.name}${suffix}` };
  }
}
