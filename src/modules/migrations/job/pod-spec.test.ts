import { expect, test } from "vitest";
import type { Workload } from "../api/workload.ts";
import { app, fga, planOf } from "../decide/fixtures.test-support.ts";

const podFor = (workload: Workload) => planOf(workload).job.spec.template.spec;
const names = (workload: Workload) =>
  podFor(workload).initContainers?.map(({ name, restartPolicy }) =>
    restartPolicy === "Always" ? `sidecar ${name}` : name,
  );
const named = (name: string, image = `${name}:1`) => ({ name, image });
const probe = { tcpSocket: { port: 80 } };

test("the Job's pod keeps the workload's environment and scheduling, and drops its probes, ports and hooks", () => {
  const kept = {
    image: "openfga:v1",
    imagePullPolicy: "Always" as const,
    workingDir: "/app",
    env: [{ name: "A", value: "1" }],
    envFrom: [{ secretRef: { name: "db" } }],
    resources: { limits: { cpu: "1" } },
    volumeMounts: [{ name: "tmp", mountPath: "/tmp" }],
    securityContext: { runAsUser: 1 },
  };
  const server = {
    command: ["sh"],
    args: ["run"],
    ports: [{ containerPort: 80 }],
    readinessProbe: probe,
    livenessProbe: probe,
    startupProbe: probe,
    lifecycle: { preStop: probe },
  };
  const surroundings = {
    serviceAccountName: "web",
    automountServiceAccountToken: false,
    volumes: [{ name: "tmp", emptyDir: {} }],
    imagePullSecrets: [{ name: "pull" }],
    securityContext: { fsGroup: 1 },
    hostUsers: false,
    os: { name: "linux" },
    nodeSelector: { disk: "ssd" },
    tolerations: [{ key: "db" }],
    dnsPolicy: "None" as const,
    dnsConfig: { searches: ["test"] },
    hostAliases: [{ ip: "192.0.2.1" }],
    priorityClassName: "high",
    runtimeClassName: "sandbox",
    schedulerName: "packer",
    resources: { limits: { memory: "1Gi" } },
  };
  const containers = [{ name: "openfga", ...kept, ...server }];

  expect(podFor(fga("v1", {}, {}, { ...surroundings, restartPolicy: "Always", containers }))).toEqual({
    ...surroundings,
    restartPolicy: "Never",
    containers: [
      { name: "migrate-database", ...kept, args: ["migrate"], terminationMessagePolicy: "FallbackToLogsOnError" },
    ],
  });
});

test("the scheduler that the API server fills in leaves the template's hash alone", () => {
  const { templateHash } = planOf(app("1", {}, { schedulerName: "default-scheduler" }));
  expect(templateHash).toBe(planOf(app("1")).templateHash);
});

const large = { requests: { memory: "2Gi" } };

test.each([
  [{ "migration-sidecars": [named("proxy")] }, true],
  [{ "migration-resources": large }, false],
  [{ "migration-sidecars": [{ ...named("proxy"), resources: large }] }, false],
  [{ "migration-init-containers": [{ ...named("dump"), resources: large }] }, false],
])("the pod's resources are kept unless the Job asks for its own: %j", (extraAnnotations, isKept) => {
  const resources = { limits: { memory: "1Gi" } };
  expect(podFor(app("1", extraAnnotations, { resources })).resources).toEqual(isKept ? resources : undefined);
});

test.each([
  [{ "migration-args": ["up"] }, ["app:1", ["app"], ["up"]]],
  [{ "migration-command": ["tool"] }, ["app:1", ["tool"], undefined]],
  [{ "migration-image": "tool:1" }, ["tool:1", undefined, undefined]],
  [{ "migration-image": "tool:1", "migration-args": ["up"] }, ["tool:1", undefined, ["up"]]],
])("only arguments alone inherit the container's command: %j", (extraAnnotations, expected) => {
  const containers = [{ ...named("web", "app:1"), command: ["app"], args: ["serve"] }];
  const [made] = podFor(app("1", { "migration-args": "", ...extraAnnotations }, { containers })).containers;
  expect([made?.image, made?.command, made?.args]).toEqual(expected);
});

test("extras replace what has their key and follow the rest, and resources are replaced whole", () => {
  const [env, volumes] = [[{ name: "A", value: "old" }, { name: "B" }], [{ name: "a", emptyDir: {} }]];
  const volumeMounts = [
    { name: "a", mountPath: "/a" },
    { name: "a", mountPath: "/b" },
  ];
  const extraAnnotations = {
    "migration-service-account": "ddl",
    "migration-env": [{ name: "C" }, { name: "A", value: "new" }],
    "migration-volumes": [{ name: "b" }, { name: "a", secret: { secretName: "s" } }],
    "migration-volume-mounts": [{ name: "b", mountPath: "/a" }],
    "migration-resources": { requests: { cpu: "2" } },
  };
  const containers = [{ ...named("web"), env, volumeMounts, resources: { limits: { cpu: "1" } } }];
  const pod = podFor(app("1", extraAnnotations, { serviceAccountName: "web", volumes, containers }));

  expect(pod.serviceAccountName).toBe("ddl");
  expect(pod.volumes).toEqual([{ name: "a", secret: { secretName: "s" } }, { name: "b" }]);
  expect(pod.containers[0]?.env).toEqual([{ name: "A", value: "new" }, { name: "B" }, { name: "C" }]);
  expect(pod.containers[0]?.volumeMounts).toEqual([{ name: "b", mountPath: "/a" }, volumeMounts[1]]);
  expect(pod.containers[0]?.resources).toEqual({ requests: { cpu: "2" } });
});

test("the timeout sets OPENFGA_TIMEOUT unless that is present, and only for OpenFGA", () => {
  const [extraAnnotations, env] = [{ "migration-timeout": "5m" }, [{ name: "OPENFGA_TIMEOUT", value: "1m" }]];
  const workloads = [
    fga("v1", extraAnnotations),
    fga("v1", extraAnnotations, { "migration-env": env }),
    app("1", extraAnnotations),
  ];
  expect(workloads.map((one) => podFor(one).containers[0]?.env)).toEqual([
    [{ name: "OPENFGA_TIMEOUT", value: "5m" }],
    env,
    undefined,
  ]);
});

test("the order is init containers, converted sidecars, extra sidecars, extra init containers", () => {
  const extraAnnotations = {
    "container-name": "web",
    "migration-init-containers": [named("seed"), named("init", "init:2")],
    "migration-sidecars": [named("tunnel")],
    "migration-exclude-containers": "logs, warm",
  };
  const containers = [named("proxy"), named("web"), named("worker", "web:1"), named("logs")];
  const workload = app("1", extraAnnotations, { initContainers: [named("init"), named("warm")], containers });

  expect(names(workload)).toEqual(["init", "sidecar proxy", "sidecar tunnel", "seed"]);
  expect(podFor(workload).initContainers?.[0]?.image).toBe("init:2");
});

test("the OpenFGA profile keeps a container that shares the tracked image", () => {
  expect(names(fga("v1", {}, {}, { containers: [named("openfga"), named("twin", "openfga:1")] }))).toEqual([
    "sidecar twin",
  ]);
});

test("a sidecar loses its host ports, and without a startup probe starts when it is ready", () => {
  const proxy = {
    ...named("a"),
    readinessProbe: { ...probe, successThreshold: 3 },
    ports: [{ containerPort: 1, hostPort: 1 }],
  };
  const startupProbe = { exec: { command: ["true"] } };
  const [first, second] =
    podFor(app("1", { "migration-sidecars": [proxy, { ...proxy, name: "b", startupProbe }] })).initContainers ?? [];

  expect(first?.ports).toEqual([{ containerPort: 1 }]);
  expect(first?.startupProbe).toEqual({ ...probe, periodSeconds: 2, failureThreshold: 150 });
  expect(second?.startupProbe).toEqual(startupProbe);
});

test("only the affinity terms that select the app itself are dropped", () => {
  const term = (app: string) => ({ topologyKey: "zone", labelSelector: { matchLabels: { app } } });
  const others = [term("db"), { ...term("web"), namespaces: ["elsewhere"] }];
  const affinity = {
    nodeAffinity: {},
    podAffinity: { preferredDuringSchedulingIgnoredDuringExecution: [{ weight: 1, podAffinityTerm: term("web") }] },
    podAntiAffinity: { requiredDuringSchedulingIgnoredDuringExecution: [term("web"), ...others] },
  };
  expect(podFor(app("1", {}, { affinity })).affinity).toEqual({
    nodeAffinity: {},
    podAntiAffinity: { requiredDuringSchedulingIgnoredDuringExecution: others },
  });
});

test("a reference to the tracked container follows it to its new name", () => {
  const env = (containerName: string) => [
    { name: "CPU", valueFrom: { resourceFieldRef: { containerName, resource: "limits.cpu" } } },
  ];
  expect(podFor(app("1", { "migration-env": env("web") })).containers[0]?.env).toEqual(env("migrate-database"));
});

test("without logTail no container's output can reach the pod's status, whatever the template asks", () => {
  const chatty = { ...named("init"), terminationMessagePolicy: "FallbackToLogsOnError" };
  const { containers, initContainers } = planOf(app("1", {}, { initContainers: [chatty] }), { logTail: false }).job.spec
    .template.spec;
  expect([...containers, ...initContainers].map((one) => one.terminationMessagePolicy)).toEqual(["File", "File"]);
});

test.each([
  ["metadata.labels['app']", { value: "web" }],
  ["metadata.labels['app.kubernetes.io/component']", { value: "" }],
  ["metadata.labels['apps.kubernetes.io/pod-index']", { value: "0" }],
  ["metadata.annotations['keelson.dev/migration-trigger']", { value: "$$(A)" }],
  ["metadata.labels['injected']", undefined],
  ["metadata.name", undefined],
])("a variable from %s has the value that the app's pods get", (fieldPath, expected) => {
  const valueFrom = { fieldRef: { fieldPath } };
  const containers = [{ ...named("web"), env: [{ name: "V", valueFrom }] }];
  const workload = { ...app("1", { "migration-trigger": "$(A)" }, { containers }), kind: "StatefulSet" };
  expect(podFor(workload).containers[0].env).toEqual([{ name: "V", ...(expected ?? { valueFrom }) }]);
});
