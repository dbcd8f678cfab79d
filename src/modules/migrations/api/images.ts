/** Compares container images, by which waiting pods are matched to releases whatever the order of applying. */
import type { PodTemplate } from "../../../kube/objects/kinds.ts";
import type { OwnerReference } from "../../../kube/objects/object.ts";
import { containersOf } from "./workload.ts";

function nameOf(image: string): string {
  return image.replace(/@.*$/, "").replace(/:[^/]*$/, "");
}

/** Without tag or digest, and without the registry and path that Docker Hub's names may leave out. */
export function repositoryOf(image: string): string {
  return nameOf(image)
    .replace(/^(index\.)?docker\.io\//, "")
    .replace(/^library\//, "");
}

/** By digest if both have one, else by tag: an admission webhook may pin a pod's image to its digest. */
export function isSameImage(left: string, right: string): boolean {
  if (repositoryOf(left) !== repositoryOf(right)) return false;
  const [one, other] = [partsOf(left), partsOf(right)];
  return one.digest && other.digest ? one.digest === other.digest : one.tag === other.tag;
}

/** Ignores the repositories, which a mirroring webhook rewrites. Any tag may match any digest. */
export function mayBeSameVersion(left: string, right: string): boolean {
  const [one, other] = [partsOf(left), partsOf(right)];
  return one.digest && other.digest ? one.digest === other.digest : !one.tag || !other.tag || one.tag === other.tag;
}

function partsOf(image: string): { tag: string | undefined; digest: string | undefined } {
  const [name = "", digest] = image.split("@");
  return { tag: /:([^/]*)$/.exec(name)?.[1] ?? (digest ? undefined : "latest"), digest };
}

/** The image of this repository with another tag or digest. */
export function withVersion(image: string, version: string): string {
  return `${nameOf(image)}${version.includes(":") ? "@" : ":"}${version}`;
}

export function imagesOf({ spec }: PodTemplate): string[] {
  return [...new Set(containersOf(spec).flatMap(({ image }) => image ?? []))];
}

export function imagesFrom(repository: string, template: PodTemplate): string[] {
  return imagesOf(template).filter((image) => repositoryOf(image) === repository);
}

/** An init container with a database's image is only a client, such as a dump tool, and may be of any version. */
export function withoutInitContainers(template: PodTemplate): PodTemplate {
  return { ...template, spec: { ...template.spec, initContainers: undefined } };
}

type Owned = PodTemplate & { readonly metadata?: { readonly ownerReferences?: readonly OwnerReference[] } };

/**
 * The keys that the awaited workload's state must list for a waiting pod to start: the pod's images, and its revision
 * as `revision/WORKLOAD:HASH`. `gate/pass-list.ts` has the same rule in CEL.
 */
export function clearanceKeysOf(pod: Owned): string[] {
  const { labels = {}, ownerReferences = [] } = pod.metadata ?? {};
  const hash = labels["pod-template-hash"] ?? labels["controller-revision-hash"];
  const owner = ownerReferences.find(({ controller }) => controller);
  const revision = hash && owner ? [`revision/${owner.name.replaceAll(`-${hash}`, "")}:${hash}`] : [];
  return [...imagesOf(pod), ...revision];
}

/** The last `count` of each repository, in their order. */
export function newestOfEach(images: readonly string[], count: number): string[] {
  const seen = new Map<string, number>();
  const isAmongNewest = (image: string): boolean => {
    const repository = repositoryOf(image);
    const newer = seen.get(repository) ?? 0;
    seen.set(repository, newer + 1);
    return newer < count;
  };
  return images.toReversed().filter(isAmongNewest).reverse();
}
