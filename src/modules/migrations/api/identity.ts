import { hashJson } from "../../../formats/hash.ts";
import type { Job } from "../../../kube/objects/kinds.ts";
import { generic, openfga, type Profile } from "./profile.ts";

/** The release that a migration is for. A migration runs again exactly when `id` changes. */
export interface Identity {
  readonly id: string;
  readonly version: string;
  readonly trigger: string;
}

export interface Overrides {
  readonly image?: string;
  readonly command?: readonly string[];
  readonly args?: readonly string[];
}

/** The identity's `id`, as a label on every Job and an annotation on generic ones. Jobs with one id never overlap. */
export const idKey = "keelson.dev/migration-id";
/** On the Job of an after-command: that command's own id. */
export const afterKey = "keelson.dev/migration-after";

/** The digest, else the tag, else `latest`. A registry's port is not a tag. */
export function versionOf(image: string): string {
  const at = image.lastIndexOf("@");
  if (at >= 0) return image.slice(at + 1);
  const colon = image.lastIndexOf(":");
  return colon > image.lastIndexOf("/") ? image.slice(colon + 1) : "latest";
}

/** Uses only what the Jobs and records of OpenFGA's own operator contain, so that Keelson recognises those. */
export function openfgaIdentity(version: string, trigger: string): Identity {
  return { id: hashJson({ version, trigger }, 16), version, trigger };
}

export function genericIdentity(image: string, overrides: Overrides, trigger: string): Identity {
  const { image: migrationImage, command, args } = overrides;
  return { id: hashJson({ image, migrationImage, command, args, trigger }, 16), version: versionOf(image), trigger };
}

export function profileOfIdentity({ id, version, trigger }: Identity): Profile {
  return id === openfgaIdentity(version, trigger).id ? openfga : generic;
}

export function identityAnnotations({ name, prefix }: Profile, identity: Identity): Record<string, string> {
  return {
    [`${prefix}/desired-version`]: identity.version,
    [`${prefix}/migration-trigger`]: identity.trigger,
    ...(name === "generic" && { [idKey]: identity.id }),
  };
}

export interface JobOrigin {
  readonly profile: Profile;
  readonly identity: Identity;
  /** The id of the after-command, if that is what the Job runs. */
  readonly after: string | undefined;
  readonly templateHash: string | undefined;
}

/** What a Job was created for, read from its own annotations. The workload may have changed since. */
export function jobOrigin(job: Job): JobOrigin {
  const { annotations = {} } = job.metadata;
  const id = annotations[idKey];
  const profile = id === undefined ? openfga : generic;
  const version = annotations[`${profile.prefix}/desired-version`] ?? "";
  const trigger = annotations[`${profile.prefix}/migration-trigger`] ?? "";
  const identity = id === undefined ? openfgaIdentity(version, trigger) : { id, version, trigger };
  return {
    profile,
    identity,
    after: annotations[afterKey],
    templateHash: annotations[`${profile.prefix}/pod-template-hash`],
  };
}
