/** A working conversion webhook on loopback, and two versions that need one. */
import { once } from "node:events";
import { createServer } from "node:https";
import type { AddressInfo } from "node:net";
import { text as readAll } from "node:stream/consumers";
import { type Json, type JsonObject, parseJson, stringifyJson } from "../../../src/formats/json.ts";
import { messageOf } from "../../../src/formats/text.ts";
import { text, version } from "../../../src/modules/crds/api/crd.test-support.ts";
import type { Crd, Version } from "../../../src/modules/crds/api/crd.ts";
import { issueAuthority, issueLeaf } from "../../../src/runtime/certificates/issue.ts";
import type { Scenario } from "../cluster/cluster.ts";

interface Custom {
  readonly metadata: { readonly annotations?: Readonly<Record<string, Json | undefined>> };
  readonly spec?: JsonObject;
}

/** Gets the name of the version to give the object, and the path that the webhook was called at. It may throw. */
type Convert = (object: Custom, to: string, path?: string) => Custom;

export interface TestWebhook {
  convert: Convert;
  /** How many objects it has been sent. */
  received: number;
  readonly port: number;
  readonly caBundle: string;
  readonly conversion: Crd["spec"]["conversion"];
}

const legacyKey = "example.com/legacy";
export const v1 = version("v1", { size: text, legacy: text });
export const v2 = version("v2", { capacity: text });

export function nonStorage(one: Version): Version {
  return { ...one, storage: false };
}

/** v1's size is v2's capacity, and v2 has no place for v1's legacy. */
export function lossy({ spec = {}, ...rest }: Custom, to: string): Custom {
  return { ...rest, spec: to === "v2" ? { capacity: spec.size } : { size: spec.capacity } };
}

/** The same, with legacy kept in an annotation. */
export function lossless(object: Custom, to: string): Custom {
  const { [legacyKey]: legacy, ...others } = object.metadata.annotations ?? {};
  const annotations = to === "v2" ? { ...others, [legacyKey]: object.spec?.legacy } : others;
  const { spec, ...rest } = lossy(object, to);
  return { ...rest, metadata: { ...object.metadata, annotations }, spec: to === "v2" ? spec : { ...spec, legacy } };
}

/** `hosts` are for its certificate. */
export async function startWebhook(t: Scenario, convert: Convert, hosts = ["127.0.0.1"]): Promise<TestWebhook> {
  const validity = { nowMs: Date.now(), lifetimeMs: 3_600_000 };
  const authority = await issueAuthority("conversion", validity);
  const server = createServer(await issueLeaf(authority, { hosts }, validity), async (incoming, response) => {
    const { request, ...review } = parseJson(await readAll(incoming)) as unknown as {
      request: { uid: string; objects: Custom[]; desiredAPIVersion: string };
    };
    const { uid, objects, desiredAPIVersion: apiVersion } = request;
    webhook.received += objects.length;
    const answer = (result: object): unknown =>
      response
        .setHeader("content-type", "application/json")
        .end(stringifyJson({ ...review, response: { uid, ...result } }));
    try {
      const to = apiVersion.replace(/^.*\//, "");
      const convertedObjects = objects.map((one) => ({ ...webhook.convert(one, to, incoming.url), apiVersion }));
      answer({ result: { status: "Success" }, convertedObjects });
    } catch (error) {
      answer({ result: { status: "Failure", message: messageOf(error) } });
    }
  });
  // The API server keeps idle connections, and fails a request that meets one as it closes.
  server.keepAliveTimeout = 0;
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.onTestFinished(() => void server.close().closeAllConnections());
  const [{ port }, caBundle] = [server.address() as AddressInfo, btoa(authority.cert)];
  const conversion = conversionBy({ url: `https://127.0.0.1:${port}/`, caBundle });
  const webhook = { convert, received: 0, port, caBundle, conversion };
  return webhook;
}

export function conversionBy(clientConfig: JsonObject): Crd["spec"]["conversion"] {
  return { strategy: "Webhook", webhook: { conversionReviewVersions: ["v1"], clientConfig } };
}
