import { X509Certificate } from "node:crypto";
import { pause } from "../../kube/async/timing.ts";
import type { Client } from "../../kube/client/client.ts";
import { resourcePath } from "../../kube/client/paths.ts";
import { hostOf } from "../../kube/config/proxy.ts";
import { ignoring } from "../../kube/errors.ts";
import {
  MutatingWebhookConfiguration,
  Secret,
  ValidatingWebhookConfiguration,
  type WebhookConfiguration,
} from "../../kube/objects/kinds.ts";
import { keyOf, type ObjectRef } from "../../kube/objects/object.ts";
import type { Log } from "../log.ts";
import { requireRules, selfIssuedRules } from "../rbac.ts";
import { applyRotationStep, defaultLifetimes, keyringOf, keyringParts } from "./keyring.ts";
import { type KeyPair, type Keyring, nextRotationStep } from "./rotation.ts";

export interface SelfIssuedOptions {
  readonly secret: string;
  /** Their `caBundle` is kept current, and the certificate covers every host that they call. */
  readonly configurations: readonly { readonly type: "mutating" | "validating"; readonly name: string }[];
  /** Other names for it to cover. */
  readonly hosts?: readonly string[];
  readonly timing?: typeof defaultTiming;
}

const defaultTiming = { ...defaultLifetimes, settleMs: 60_000 };
const kinds = { mutating: MutatingWebhookConfiguration, validating: ValidatingWebhookConfiguration };

/**
 * A certificate that the replicas keep in one Secret. The function returned brings the Secret and the configurations up
 * to date, and resolves to the pair to serve. Every write carries the version read, so replicas need no leader.
 */
export async function selfIssued(
  options: SelfIssuedOptions,
  { client: shared, namespace, self, log }: { client: Client; namespace: string; self: string; log: Log },
  signal: AbortSignal,
): Promise<() => Promise<KeyPair>> {
  const client = shared.with({ signal, fieldManager: "keelson-certificates" });

  await requireRules(client, self, selfIssuedRules(options, namespace));
  return async () => {
    for (let round = 0; round < 20; round += 1) {
      const pair = await rotateOnce(client, { namespace, name: options.secret }, options, log).catch(ignoring(409));
      if (pair !== undefined) return pair;
      await pause(round * 20, signal);
    }
    throw new Error(`another writer keeps changing Secret ${namespace}/${options.secret} or the webhooks' caBundle`);
  };
}

/** Makes one write and resolves to `undefined`, or finds nothing to do and resolves to the leaf. */
async function rotateOnce(
  client: Client,
  ref: ObjectRef,
  options: SelfIssuedOptions,
  log: Log,
): Promise<KeyPair | undefined> {
  const { timing = defaultTiming } = options;
  // In this order: a configuration's version then vouches that no newer bundle was published after the Secret was read.
  const found = await Promise.all(options.configurations.map(({ type, name }) => client.get(kinds[type], { name })));
  const { secret, nowMs } = await readSecret(client, ref);
  const configurations = found.filter((configuration) => configuration !== undefined);
  const keyring = keyringOf(secret);
  const caBundle = Buffer.from(keyring.bundle).toString("base64");
  const outdated = configurations.find(({ webhooks }) =>
    webhooks?.some((hook) => hook.clientConfig.caBundle !== caBundle),
  );
  const hosts = [...new Set(["localhost", ...(options.hosts ?? []), ...configurations.flatMap(hostsOf)])];
  const step = nextRotationStep({
    keyring,
    hosts,
    published: outdated === undefined,
    nowMs,
    settleMs: timing.settleMs,
  });

  if (step !== "keep") {
    await store(client, ref, secret, await applyRotationStep(step, keyring, hosts, nowMs, timing));
    if (step !== "notePublished") logIssue(log, ref, step === "issueLeaf" ? "leaf" : "authority", keyring, nowMs);
  } else if (outdated !== undefined) {
    await client.patch(outdated, outdated.metadata, "strategic", {
      metadata: { resourceVersion: outdated.metadata.resourceVersion },
      webhooks: outdated.webhooks?.map(({ name }) => ({ name, clientConfig: { caBundle } })),
    });
  } else {
    return keyring.leaf;
  }
  return undefined;
}

/**
 * The Secret, and the time at which the API server gave it. The API server is the one that checks the certificate, and
 * replicas that go by its clock agree on what is due, however wrong their own clocks are.
 */
async function readSecret(client: Client, ref: ObjectRef): Promise<{ secret: Secret | undefined; nowMs: number }> {
  let date = "";
  const secret = await client
    .request({
      method: "GET",
      path: resourcePath(Secret, ref.namespace, ref.name),
      action: `get Secret ${keyOf(ref)}`,
      onHeaders: (headers) => {
        date = headers.date ?? "";
      },
    })
    .catch(ignoring(404));
  return { secret: secret as Secret | undefined, nowMs: Date.parse(date) || Date.now() };
}

function logIssue(log: Log, ref: ObjectRef, part: "leaf" | "authority", before: Keyring, nowMs: number): void {
  const replaced = before[part];
  const validFrom = replaced && new X509Certificate(replaced.cert).validFrom;
  const fields = { secret: keyOf(ref), certificate: part };
  if (validFrom !== undefined && Date.parse(validFrom) > nowMs)
    log.warn({ ...fields, validFrom }, "replaced a certificate that was not valid yet; a clock ran ahead");
  else log.info(fields, "issued a certificate");
}

async function store(client: Client, ref: ObjectRef, secret: Secret | undefined, keyring: Keyring): Promise<void> {
  const { annotations, data } = keyringParts(keyring);
  const next = {
    ...secret,
    metadata: { ...ref, ...secret?.metadata, annotations: { ...secret?.metadata.annotations, ...annotations } },
    data: { ...secret?.data, ...data },
  };
  await (secret === undefined ? client.create(Secret, next) : client.update(Secret, next));
}

function hostsOf({ webhooks = [] }: WebhookConfiguration): string[] {
  return webhooks.flatMap(({ clientConfig: { service, url } }) => {
    if (service !== undefined) return [`${service.name}.${service.namespace}.svc`];
    return url === undefined ? [] : [hostOf(new URL(url))];
  });
}
