import { expect, test } from "vitest";
import { deepFreeze } from "../../../formats/json.ts";
import { checksumAnnotation, clusterLabel, componentLabel } from "../api/kind.ts";
import { revisionSpecOf } from "../api/revision-spec.ts";
import { affectsPods, podTemplateOf } from "./pod-template.ts";
import { stopHook } from "./stop-hook.ts";

const environment = { defaultImage: "redis:8", isOpenShift: false };
const base = { [clusterLabel]: "cache", [componentLabel]: "redis" };
const persistent = { ephemeral: false, storage: "1Gi", purgeKeysOnRebalance: false };
const specOf = (spec) => deepFreeze(revisionSpecOf({ primaries: 3, ...spec }, 1));
const render = (spec, where = environment) => podTemplateOf("cache", specOf(spec), where);
const overriding = (template) => ({ override: { statefulSet: { spec: { template } } } });
const withServer = (fields) => overriding({ spec: { containers: [{ name: "redis", ...fields }] } });

test("the checksum is of the image, the version and the config", () => {
  const { metadata } = render({ version: "8.2", config: "maxmemory 90mb\n" });
  expect(metadata.annotations).toEqual({ [checksumAnnotation]: "e4213cfd30e811f8" });
});

test("a pod meets the restricted level, and sees only auth.conf of the Secret", () => {
  const { securityContext, containers, volumes } = render({}).spec;

  expect(securityContext).toMatchObject({ runAsNonRoot: true, runAsUser: 999, fsGroup: 999 });
  expect(containers[0].securityContext).toEqual({ allowPrivilegeEscalation: false, capabilities: { drop: ["ALL"] } });
  expect(volumes[1].secret).toEqual({
    secretName: "cache-auth-conf",
    items: [{ key: "auth.conf", path: "auth.conf" }],
  });
});

test("OpenShift chooses the user and the group", () => {
  const { securityContext } = render({}, { ...environment, isOpenShift: true }).spec;
  expect(securityContext).toEqual({ runAsNonRoot: true, seccompProfile: { type: "RuntimeDefault" } });
});

test("a server in memory gets the preStop hook and time for it, unless the override has its own", () => {
  const stopOf = (spec) => {
    const { containers, terminationGracePeriodSeconds } = render(spec).spec;
    return [containers[0].lifecycle, terminationGracePeriodSeconds];
  };
  const sleep = { sleep: { seconds: 5 } };
  expect(stopOf({})).toEqual([{ preStop: stopHook }, 300]);
  expect(stopOf(persistent)).toEqual([undefined, undefined]);
  expect(stopOf(withServer({ lifecycle: { preStop: sleep } }))).toEqual([{ preStop: sleep }, undefined]);
  expect(stopOf(withServer({ lifecycle: { postStart: sleep } }))[0]).toEqual({ postStart: sleep, preStop: stopHook });
  expect(stopOf(overriding({ spec: { terminationGracePeriodSeconds: 900 } }))[1]).toBe(900);
});

test("a grace period that equals the default still counts as an edit, since older pods have another", () => {
  expect(affectsPods(specOf({}), specOf(overriding({ spec: { terminationGracePeriodSeconds: 300 } })))).toBe(true);
});

test("/tmp is a volume only under a read-only root", () => {
  const pathsOf = (spec) => render(spec).spec.containers[0].volumeMounts.map(({ mountPath }) => mountPath);
  expect(pathsOf({})).toEqual(["/conf", "/auth"]);
  expect(pathsOf(withServer({ securityContext: { readOnlyRootFilesystem: true } }))).toEqual([
    "/conf",
    "/auth",
    "/tmp",
  ]);
});

test.for([
  ["redis:8.8.0", "", true],
  ["docker.io/redis", "", true],
  ["mirror.example/hub/library/redis@sha256:ab", "", true],
  ["redis:8.8.0", "loadmodule /json.so", false],
  ["example/redis:8", "", false],
  ["redis:5000/valkey", "", false],
  ["valkey/valkey:9", "", false],
])("whether %s with the config %j is started through its entrypoint: %s", ([image, config, usesEntrypoint]) => {
  const [{ command, args }] = render({ image, config, ...withServer({ args: ["--hz", "20"] }) }).spec.containers;
  expect({ command, args }).toEqual(
    usesEntrypoint
      ? { args: ["/conf/redis.conf", "--hz", "20"] }
      : { command: ["redis-server", "/conf/redis.conf"], args: ["--hz", "20"] },
  );
});

test("an override's map replaces the spec's, an empty one does not, and our keys win", () => {
  const spec = { labels: { team: "a" }, annotations: { note: "a", [checksumAnnotation]: "mine" } };

  const { metadata } = render({
    ...spec,
    ...overriding({ metadata: { labels: { tier: "b", [clusterLabel]: "x" }, annotations: {} } }),
  });

  expect(metadata).toEqual({
    labels: { tier: "b", ...base },
    annotations: { ...render({}).metadata.annotations, note: "a" },
  });
});

test("a sidecar comes after the server, which keeps what the override leaves alone", () => {
  const env = [{ name: "A", value: "b" }];
  const containers = [
    { name: "exporter", image: "e", resources: null },
    { name: "redis", env },
  ];

  expect(render(overriding({ spec: { containers } })).spec.containers).toEqual([
    { ...render({}).spec.containers[0], env },
    { name: "exporter", image: "e" },
  ]);
});

test("a probe's new handler replaces ours", () => {
  const exec = { command: ["redis-cli", "ping"] };
  const [server] = render(withServer({ readinessProbe: { exec } })).spec.containers;
  expect(server.readinessProbe).toEqual({ exec, initialDelaySeconds: 1, periodSeconds: 5 });
});

test("each spread yields to an override of its own kind only", () => {
  const podAntiAffinity = { requiredDuringSchedulingIgnoredDuringExecution: [{ topologyKey: "rack" }] };
  const [plain, apart, anywhere] = [
    {},
    { affinity: { podAntiAffinity } },
    { affinity: { nodeAffinity: {} }, topologySpreadConstraints: [] },
  ].map((spec) => render(overriding({ spec })).spec);

  expect(plain.topologySpreadConstraints).toMatchObject([{ whenUnsatisfiable: "ScheduleAnyway" }]);
  expect(apart).toEqual({ ...plain, affinity: { podAntiAffinity } });
  expect(anywhere).toEqual({
    ...plain,
    affinity: { ...plain.affinity, nodeAffinity: {} },
    topologySpreadConstraints: [],
  });
});

test.for([
  ["deleting the template", overriding({ $patch: "delete" })],
  ["replacing the pod", overriding({ spec: { $patch: "replace", containers: [{ name: "other", image: "o" }] } })],
  ["nulls", overriding({ metadata: null, spec: { containers: null, volumes: null } })],
  ["deleting the server", withServer({ $patch: "delete" })],
  ["emptying the server", withServer({ image: null, command: null, volumeMounts: null })],
  [
    "other volumes",
    overriding({ spec: { volumes: ["config", "auth-conf", "data"].map((name) => ({ name, emptyDir: {} })) } }),
  ],
  [
    "other mounts",
    withServer({ volumeMounts: ["/conf", "/auth", "/data"].map((mountPath) => ({ name: "x", mountPath })) }),
  ],
])("the guarded parts survive %s", ([, override]) => {
  const guarded = ({
    metadata,
    spec: {
      volumes,
      containers: [{ name, image, command, volumeMounts }],
    },
  }) => [metadata, volumes, name, image, command, volumeMounts];
  expect(guarded(render({ ...persistent, ...override }))).toEqual(guarded(render(persistent)));
});

test.for([
  [overriding([]), "spec.override.statefulSet.spec.template must be a map"],
  [overriding({ metadata: { labels: { a: 1 } } }), "template.metadata.labels.a must be a string"],
  [overriding({ spec: { containers: "redis" } }), "template.spec.containers must be a list"],
  [overriding({ spec: { containers: [{ image: "x" }] } }), /^spec.override.statefulSet .*template.spec.containers/],
  [withServer({ volumeMounts: {} }), "containers[].volumeMounts must be a list"],
])("a bad override names its field: %#", ([override, message]) => {
  expect(() => render(override)).toThrow(message);
});

test.for([
  [{ image: "redis:8" }, true],
  [{ version: "2" }, true],
  [{ resources: { limits: { cpu: 1 } } }, true],
  [{ labels: { a: "b" } }, false],
  [{ annotations: { a: "b" } }, false],
  [overriding({ spec: { priorityClassName: "high" } }), true],
  [overriding("broken"), true],
  [{ config: "databases 4" }, false],
  [{ primaries: 5, replicasPerPrimary: 1, paused: true, deletePVC: true }, false],
  [{ auth: { secret: "s" }, pdb: { enabled: true }, robin: { image: "r" }, labels: {} }, false],
  [
    { override: { service: { metadata: { labels: { a: "b" } } }, statefulSet: { spec: { minReadySeconds: 5 } } } },
    false,
  ],
])("whether %j affects pods: %s", ([edit, expected]) => {
  expect([affectsPods(specOf({}), specOf(edit)), affectsPods(specOf(edit), specOf({}))]).toEqual([expected, expected]);
});

test("a revision that Go has respelled affects no pod", () => {
  const written = {
    resources: { limits: { cpu: 1, memory: "1024Mi" } },
    ...overriding({ spec: { containers: [{ name: "a" }] } }),
  };
  const respelled = (cpu) => ({
    resources: { limits: { cpu, memory: "1Gi" }, requests: {} },
    ...overriding({ metadata: { creationTimestamp: null }, spec: { containers: [{ name: "a", resources: {} }] } }),
  });
  expect(["1000m", "1001m"].map((cpu) => affectsPods(specOf(respelled(cpu)), specOf(written)))).toEqual([false, true]);
});
