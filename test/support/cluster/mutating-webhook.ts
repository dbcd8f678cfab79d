/** A third party's mutating webhook, served on loopback for one namespace. */
import { once } from "node:events";
import { createServer } from "node:https";
import type { AddressInfo } from "node:net";
import { json } from "node:stream/consumers";
import type { KubeObject } from "../../../src/kube/objects/object.ts";
import { until } from "../../../tools/common/wait.ts";
import { loopbackCertificate } from "../common/loopback-certificate.ts";
import { admin, kind, type Scenario, unique } from "./cluster.ts";

/** Returns the JSON patch to apply. If it throws, the write is refused with that message. */
export type Mutation = (object: KubeObject & Record<string, unknown>) => readonly object[];

export interface ThirdParty {
  mutations: readonly Mutation[];
  /** Each write that it was asked about, as `UPDATE ConfigMap/name`. Dry runs are left out. */
  readonly writes: string[];
}

export const relabel: Mutation = ({ metadata }) => [
  { op: "add", path: "/metadata/labels", value: { ...metadata.labels, "app.kubernetes.io/managed-by": "platform" } },
];

let stamps = 0;

/** Makes every write a change. */
export const stamp: Mutation = ({ metadata }) => [
  {
    op: "add",
    path: "/metadata/annotations",
    value: { ...metadata.annotations, "audit.example.com/write": String(++stamps) },
  },
];

interface Review {
  readonly request: { uid: string; operation: string; dryRun: boolean; object: Parameters<Mutation>[0] };
}

const Configuration = kind("admissionregistration.k8s.io/v1", "MutatingWebhookConfiguration");
const probeName = "third-party-probe";

/** Resolves once the API server calls it. It sees ConfigMaps, and `resources` of any group, such as `jobs`. */
export async function startThirdParty(
  t: Scenario,
  namespace: string,
  mutations: readonly Mutation[],
  resources: readonly string[] = [],
): Promise<ThirdParty> {
  const state: ThirdParty = { mutations, writes: [] };
  const answer = ({ operation, dryRun, object }: Review["request"]): object => {
    if (object.metadata.name === probeName) return admissionResponse([stamp], object);
    if (!dryRun) state.writes.push(`${operation} ${object.kind}/${object.metadata.name}`);
    return admissionResponse(state.mutations, object);
  };
  const { ca, pair } = await loopbackCertificate("third-party");
  const server = createServer(pair, (incoming, response) => {
    json(incoming).then(
      (body) => {
        const { request, ...review } = body as Review;
        response.setHeader("content-type", "application/json");
        response.end(JSON.stringify({ ...review, response: { uid: request.uid, ...answer(request) } }));
      },
      () => response.destroy(),
    );
  });
  await once(server.listen(0, "127.0.0.1"), "listening");

  const metadata = { name: unique("third-party") };
  const webhook = {
    name: "third-party.example.com",
    admissionReviewVersions: ["v1"],
    sideEffects: "None",
    namespaceSelector: { matchLabels: { "kubernetes.io/metadata.name": namespace } },
    clientConfig: {
      url: `https://127.0.0.1:${(server.address() as AddressInfo).port}/`,
      caBundle: Buffer.from(ca).toString("base64"),
    },
    rules: [
      {
        apiGroups: ["*"],
        apiVersions: ["*"],
        operations: ["CREATE", "UPDATE"],
        resources: ["configmaps", ...resources],
      },
    ],
  };
  await admin.create(Configuration, { metadata, webhooks: [webhook] });
  t.onTestFinished(async () => {
    await admin.delete(Configuration, metadata);
    server.close().closeAllConnections();
  });
  await until("the third party's webhook to be called", async () => {
    const probe = { metadata: { namespace, name: probeName } };
    return (await admin.create(kind("v1", "ConfigMap"), probe, { dryRun: true })).metadata.annotations;
  });
  return state;
}

function admissionResponse(mutations: readonly Mutation[], object: Parameters<Mutation>[0]): object {
  try {
    const operations = mutations.flatMap((mutation) => mutation(object));
    if (operations.length === 0) return { allowed: true };
    return { allowed: true, patchType: "JSONPatch", patch: Buffer.from(JSON.stringify(operations)).toString("base64") };
  } catch (error) {
    return { allowed: false, status: { code: 403, message: (error as Error).message } };
  }
}
