/** Builds a running cluster as Redkey Operator and Robin would leave it, following their source code. */
import { createHash } from "node:crypto";
import { ConfigMap, Deployment, StatefulSet } from "../../../src/kube/objects/kinds.ts";
import { controlledBy, type KubeObject } from "../../../src/kube/objects/object.ts";
import { Redkey, RedkeyConfig } from "../../../src/modules/redkey/api/kind.ts";
import { until } from "../../../tools/common/wait.ts";
import { writerImageName } from "../../../tools/image/redis.ts";
import { admin, kind } from "../cluster/cluster.ts";
import type { RedkeyFixture } from "./redkey-fixture.ts";

const robin = admin.with({ fieldManager: "robin" });
const prefix = "redkey.inditex.dev";

async function ownerOf(redkey: RedkeyFixture): Promise<Redkey> {
  const owner = await admin.get(Redkey, redkey);
  if (owner === undefined) throw new Error("the Redkey is gone");
  return owner;
}

async function addRevision(owner: Redkey, sequence: number, status: object): Promise<void> {
  const { name, namespace, generation } = owner.metadata;
  const { config, robin: _robin, accessModes: _accessModes, ...spec } = owner.spec ?? {};
  const metadata = {
    namespace,
    name: `${name}-${sequence}`,
    labels: { [`${prefix}/cluster`]: name },
    annotations: { [`${prefix}/cluster-generation`]: String(generation) },
    ownerReferences: [controlledBy(owner)],
  };
  await admin.create(RedkeyConfig, { metadata, spec: { ...spec, sequence, redisConfig: config } } as never);
  const patch = { status: { nodes: {}, substatus: { status: "", upgradingPartition: 0 }, ...status } };
  await robin.patch(RedkeyConfig, metadata, "merge", patch, { subresource: "status" });
}

async function awaitServers(redkey: RedkeyFixture, count: number): Promise<string[]> {
  return until("the servers", async () => {
    const ips = (await redkey.pods()).flatMap(
      ({ metadata, status }) => (/-\d+$/.test(metadata.name) && status?.podIP) || [],
    );
    await Promise.all(ips.map((_, ordinal) => redkey.cli(ordinal, "ping")));
    return ips.length === count && ips;
  });
}

/** Three primaries in memory. No operator may be running. */
export async function createUpstreamCluster(redkey: RedkeyFixture, fields: Record<string, unknown>): Promise<void> {
  await redkey.create(fields);
  const owner = await ownerOf(redkey);
  const { name, namespace, password } = redkey;
  const { replicasPerPrimary = 0, image, config = "", labels: extra } = owner.spec ?? {};
  const selected = { [`${prefix}/cluster`]: name, [`${prefix}/component`]: "redis" };
  const labels = { ...extra, ...selected };
  const { controller: _controller, ...reference } = controlledBy(owner);
  const metadata = { namespace, name, labels, ownerReferences: [reference] };
  const ports = Object.entries({ client: 6379, gossip: 16379 });
  const conf = [
    ...["dir /tmp", "cluster-enabled yes", "cluster-node-timeout 5000", "cluster-require-full-coverage no"],
    ...[
      "cluster-allow-reads-when-down yes",
      "cluster-allow-replica-migration no",
      "cluster-config-file /tmp/nodes.conf",
    ],
    ...["appendonly no", 'save ""', config],
    ...(password === undefined ? [] : [`requirepass ${password}`, `masterauth ${password}`]),
  ];
  await robin.create(ConfigMap, { metadata, data: { "redis.conf": `${conf.join("\n")}\n` } });
  await robin.create(kind("v1", "Service"), {
    metadata,
    spec: {
      clusterIP: "None",
      publishNotReadyAddresses: true,
      selector: selected,
      ports: ports.map(([name, port]) => ({ name, port })),
    },
  });
  const probe = (initialDelaySeconds: number): object => ({
    tcpSocket: { port: 6379 },
    initialDelaySeconds,
    periodSeconds: 5,
  });
  const server = {
    name: "redis",
    image,
    command: ["redis-server", "/conf/redis.conf"],
    ports: ports.map(([name, containerPort]) => ({ name, containerPort })),
    livenessProbe: probe(15),
    readinessProbe: probe(10),
    volumeMounts: [{ name: "config", mountPath: "/conf" }],
  };
  const volumes = [{ name: "config", configMap: { name, items: [{ key: "redis.conf", path: "redis.conf" }] } }];
  const replicas = 3 * (1 + replicasPerPrimary);
  const template = { metadata: { labels }, spec: { containers: [server], volumes } };
  const spec = {
    replicas,
    serviceName: name,
    podManagementPolicy: "Parallel",
    selector: { matchLabels: selected },
    template,
  };
  await robin.create(StatefulSet, { metadata, spec } as never);

  const addresses = (await awaitServers(redkey, replicas)).map((ip) => `${ip}:6379`);
  await redkey.cli(
    0,
    "--cluster",
    "create",
    ...addresses,
    "--cluster-replicas",
    `${replicasPerPrimary}`,
    "--cluster-yes",
  );
  await addRevision(owner, 1, { configPhase: "Applied", status: "Ready" });
}

/** Its pod takes a few seconds to stop. */
export async function createUpstreamRobin(redkey: RedkeyFixture): Promise<KubeObject> {
  const labels = { [`${prefix}/cluster`]: redkey.name, [`${prefix}/component`]: "robin" };
  const container = { name: "robin", image: writerImageName, command: ["node", "-e", "setInterval(() => {}, 1e6)"] };
  const agent = await admin.create(Deployment, {
    metadata: {
      namespace: redkey.namespace,
      name: `${redkey.name}-robin`,
      labels,
      ownerReferences: [controlledBy(await ownerOf(redkey))],
    },
    spec: {
      selector: { matchLabels: labels },
      template: { metadata: { labels }, spec: { terminationGracePeriodSeconds: 5, containers: [container] } },
    },
  } as never);
  await redkey.kubectl("rollout", "status", `deployment/${agent.metadata.name}`);
  return agent;
}

/** For Valkey with no replicas: the highest shard has been drained into the extra one, and its pod made anew. */
export async function beginUpstreamUpgrade(redkey: RedkeyFixture, version: string): Promise<void> {
  await redkey.edit({ version });
  const owner = await ownerOf(redkey);
  const { image, config = "" } = owner.spec ?? {};
  const checksum = createHash("sha256").update([image, version, config].join("\0")).digest("hex").slice(0, 16);
  const template = { metadata: { annotations: { [`${prefix}/config-checksum`]: checksum } } };
  const updateStrategy = { type: "OnDelete", rollingUpdate: null };
  await robin.patch(StatefulSet, redkey, "merge", { spec: { replicas: 4, updateStrategy, template } });
  const [, , , ip = ""] = await awaitServers(redkey, 4);
  const [drained, extra] = [await redkey.cli(2, "cluster", "myid"), await redkey.cli(3, "cluster", "myid")];
  await redkey.cli(2, "cluster", "meet", ip, "6379");
  await until("the extra node to join", async () => (await redkey.cli(3, "cluster", "info")).includes("state:ok"));
  await redkey.cli(2, "cluster", "migrateslots", "slotsrange", "10923", "16383", "node", extra);
  await until("the drain", async () => (await redkey.cli(2, "cluster", "reset", "hard")) === "OK");
  for (const ordinal of [0, 1, 3]) await redkey.cli(ordinal, "cluster", "forget", drained);
  await redkey.kubectl("delete", "pod", `${redkey.name}-2`);
  await awaitServers(redkey, 4);
  const substatus = { status: "RollingUpdate", upgradingPartition: 2 };
  await addRevision(owner, 2, { configPhase: "InProgress", status: "Upgrading", substatus });
}
