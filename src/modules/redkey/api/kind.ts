import type { Resource } from "../../../kube/objects/object.ts";
import type { RedkeyBackupObject } from "./backup-schema.ts";
import type { RedkeyConfigObject, RedkeyObject } from "./schema.ts";

const group = "redkey.inditex.dev";
const apiVersion = `${group}/v1beta1`;

export type Redkey = RedkeyObject;
export const Redkey: Resource<Redkey> = { apiVersion, kind: "Redkey", plural: "redkeys", namespaced: true };

/** One revision of a Redkey's spec. */
export type RedkeyConfig = RedkeyConfigObject;
export const RedkeyConfig: Resource<RedkeyConfig> = {
  apiVersion,
  kind: "RedkeyConfig",
  plural: "redkeyconfigs",
  namespaced: true,
};

export type RedkeyBackup = RedkeyBackupObject;
export const RedkeyBackup: Resource<RedkeyBackup> = {
  apiVersion: "keelson.dev/v1alpha1",
  kind: "RedkeyBackup",
  plural: "redkeybackups",
  namespaced: true,
};

export const clusterLabel = `${group}/cluster`;
export const componentLabel = `${group}/component`;
export const generationAnnotation = `${group}/cluster-generation`;
export const checksumAnnotation = `${group}/config-checksum`;
