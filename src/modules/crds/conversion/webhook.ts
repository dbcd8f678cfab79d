/** Calls a CRD's conversion webhook as the API server does, to learn what it makes of objects before any is stored. */

import { randomUUID } from "node:crypto";
import { isJsonObject, type Json, type JsonObject } from "../../../formats/json.ts";
import { messageOf } from "../../../formats/text.ts";
import { Client } from "../../../kube/client/client.ts";
import { resourcePath } from "../../../kube/client/paths.ts";
import { ApiError } from "../../../kube/errors.ts";
import type { KubeObject, Resource } from "../../../kube/objects/object.ts";
import type { ApiRequest } from "../../../kube/transport/api.ts";
import { type Crd, storageVersionOf, type Webhook, webhookOf } from "../api/crd.ts";
import { describeRequestError, isRequestError, WebhookError } from "../api/errors.ts";

export interface Service extends KubeObject {
  readonly spec: { readonly externalName?: string };
}
export const Service: Resource<Service> = { apiVersion: "v1", kind: "Service", plural: "services", namespaced: true };

export interface Converter {
  /** Gives the objects in their order. None of them may have that version already. */
  convert(objects: readonly JsonObject[], version: string): Promise<readonly JsonObject[]>;
  /** Throws unless the webhook answers. It is sent no object. */
  probe(): Promise<void>;
  close(): void;
}

export interface CallOptions {
  /** A pod reaches a Service by its name. From elsewhere the way is through the API server's proxy. */
  readonly isInCluster?: boolean;
  readonly signal?: AbortSignal;
}

const batchSize = 50;
const timeoutMs = 10_000;

/** `externalName` is that of the webhook's Service, if it has one. The caller must `close` the result. */
export function converterOf(client: Client, crd: Crd, options: CallOptions, externalName?: string): Converter {
  const apiVersionOf = (version: string): string => `${crd.spec.group}/${version}`;
  const webhook = webhookOf(crd);
  if (webhook === undefined)
    return {
      convert: async (objects, version) => objects.map((one) => ({ ...one, apiVersion: apiVersionOf(version) })),
      probe: async () => undefined,
      close: () => undefined,
    };
  const { through, path, close } = routeTo(client, webhook, options, externalName);
  const reviewVersion = webhook.conversionReviewVersions?.find((name) => name === "v1" || name === "v1beta1");
  const review = async (objects: readonly JsonObject[], desiredAPIVersion: string): Promise<JsonObject[]> => {
    const request: ApiRequest = {
      ...{ method: "POST", path, action: "call the webhook", once: false, timeoutMs },
      body: {
        apiVersion: `apiextensions.k8s.io/${reviewVersion}`,
        kind: "ConversionReview",
        request: { uid: randomUUID(), desiredAPIVersion, objects },
      },
    };
    const answer = await through.request(request).catch((cause: unknown) => {
      if (!isRequestError(cause)) throw cause;
      const why = cause instanceof ApiError ? describeRequestError(cause) : messageOf(cause.cause ?? cause);
      throw new WebhookError(`cannot be called from here (${why})`, { cause });
    });
    return convertedIn(answer, objects, desiredAPIVersion);
  };
  return {
    close,
    probe: async () => void (await review([], apiVersionOf(storageVersionOf(crd).name))),
    async convert(objects: readonly JsonObject[], version: string): Promise<JsonObject[]> {
      const converted: JsonObject[] = [];
      for (let start = 0; start < objects.length; start += batchSize)
        converted.push(...(await review(objects.slice(start, start + batchSize), apiVersionOf(version))));
      return converted;
    },
  };
}

function routeTo(
  client: Client,
  { clientConfig: { url, service, caBundle } = {} }: Webhook,
  { isInCluster, signal }: CallOptions,
  externalName: string | undefined,
): { through: Client; path: string; close: () => void } {
  const { namespace = "", name = "", port = 443, path = "/" } = service ?? {};
  if (service && !isInCluster && externalName === undefined) {
    const proxy = resourcePath(Service, namespace, `https:${name}:${port}`, "proxy");
    return { through: client, path: `${proxy}${path}`, close: () => undefined };
  }
  const serverName = service && `${name}.${namespace}.svc`;
  const target = new URL(url ?? `https://${externalName ?? serverName}:${port}${path}`);
  const direct = Client.connect({
    server: new URL(target.origin),
    serverName,
    ca: caBundle ? Buffer.from(caBundle, "base64").toString() : undefined,
    credentials: { current: async () => ({}), rejected: () => undefined },
  });
  return { through: direct.with({ signal }), path: target.pathname, close: () => direct.close() };
}

/** Of the metadata, a webhook can change only labels and annotations. */
function convertedIn(answer: Json, objects: readonly JsonObject[], apiVersion: string): JsonObject[] {
  const objectIn = (value: Json | undefined): JsonObject => (isJsonObject(value) ? value : {});
  const { result, convertedObjects } = objectIn(objectIn(answer).response);
  const all = objectIn(result).status === "Success" && Array.isArray(convertedObjects) ? convertedObjects : [];
  return objects.map((object, index) => {
    const converted = objectIn(all[index]);
    if (converted.apiVersion !== apiVersion)
      throw new WebhookError(`does not convert ${object.apiVersion} to ${apiVersion}`);
    const { labels, annotations } = objectIn(converted.metadata);
    return { ...converted, metadata: { ...objectIn(object.metadata), labels, annotations } };
  });
}
