import { readFile } from "node:fs/promises";
import { describe, expect, test } from "vitest";
import { parse, parseAllDocuments } from "yaml";
import manifest from "../../../package.json" with { type: "json" };
import { operatorPodsOf } from "../../../src/cli/run/options.ts";
import { matchesSelector } from "../../../src/formats/selector.ts";
import { Pod } from "../../../src/kube/objects/kinds.ts";
import { leaseName } from "../../../src/runtime/manager/leader-election.ts";
import { inRepository } from "../../../tools/common/paths.ts";
import { until } from "../../../tools/common/wait.ts";
import { generatedFiles } from "../../../tools/generate/outputs.ts";
import { chosenVersions, defaultVersions } from "../../../tools/pinned-programs/versions.ts";
import { parseReference } from "../../../tools/release/image-reference.ts";
import { olmFiles } from "../../../tools/release/olm.ts";
import { admin, helm, kubectl, newNamespace } from "../../support/cluster/cluster.ts";

const renderText = (values, namespace = "ops") =>
  helm(["template", "keelson", "charts/keelson", "-n", namespace, "-f", "-"], { input: JSON.stringify(values) });
const render = async (values) =>
  parseAllDocuments(await renderText(values))
    .map((document) => document.toJS())
    .filter(Boolean);

const withoutGate = { migrations: { gate: { enabled: false } } };
const withPatches = { ...withoutGate, clusterWide: true, patches: { enabled: true } };
const withInject = {
  ...withPatches,
  inject: { upstreamNames: true, rules: [{ apiGroups: [""], resources: ["configmaps"] }] },
};
const ofKind = (objects, wanted) => objects.filter(({ kind }) => kind === wanted);
const upstreamHost = "patch-operator-webhook-service.ops.svc";

describe.concurrent("the keelson chart", () => {
  test.for(["keelson", "keelson-crds", "redkey"])("%s lints, and has the package's version", async (chart) => {
    expect(await helm(["lint", "--strict", `charts/${chart}`])).toContain("0 chart(s) failed");
    expect(parse(await readFile(inRepository(`charts/${chart}/Chart.yaml`), "utf8"))).toMatchObject({
      version: manifest.version,
      appVersion: manifest.version,
    });
  });

  test("without the gate it renders nothing cluster-scoped, no hook and no metrics port, and twice the same", async () => {
    const text = await renderText(withoutGate);
    expect((await render(withoutGate)).map(({ kind }) => kind).sort()).toEqual([
      "Deployment",
      "Role",
      "Role",
      "RoleBinding",
      "RoleBinding",
      "ServiceAccount",
    ]);
    expect(text).not.toMatch(/helm\.sh\/hook|8080|secrets|\*/);
    expect(await renderText(withoutGate)).toBe(text);
  });

  test.for([
    [{}, "Fail"],
    [{ rbac: { create: false } }, "Ignore"],
  ])(
    "with %j the gate is on, output is not quoted, and an outage means %s for annotated pods",
    async ([values, policy]) => {
      const objects = await render(values);
      const [{ webhooks }] = ofKind(objects, "MutatingWebhookConfiguration");

      expect(ofKind(objects, "Deployment")[0].spec.template.spec.containers[0].args).toEqual(
        expect.arrayContaining(["--migration-gate=true", "--migration-log-tail=false"]),
      );
      expect(webhooks.find(({ name }) => name.startsWith("annotated.")).failurePolicy).toBe(policy);
    },
  );

  test.for([
    [{ replicas: 2 }, "replicas"],
    [{ serviceAccount: { create: false } }, "serviceAccount.name is required"],
    [{ podDisruptionBudget: { enabled: true, maxUnavailable: 1, minAvailable: 0 } }, "not both"],
    [{ replicaCount: 2, leaderElection: { enabled: false } }, "needs leaderElection.enabled"],
    [{ migrations: { enabled: false } }, "every module is off"],
    [{ crdGuard: { enabled: true } }, "must name the API groups"],
    [{ crdGuard: { enabled: true, groups: ["*"] } }, "crdGuard/groups"],
    [{ patches: { enabled: true } }, "needs clusterWide"],
    [{ pipelines: { enabled: true } }, "needs clusterWide"],
    [{ inject: { upstreamNames: true } }, "inject needs patches.enabled"],
    [{ ...withPatches, serviceAccount: { create: false, name: "a" } }, "programsName is required"],
    [
      { ...withPatches, inject: { lookupRules: [{ apiGroups: [""], resources: ["pods"], verbs: ["delete"] }] } },
      "verbs",
    ],
    [{ ...withInject, webhook: { networkPolicy: { enabled: true } } }, "would admit everyone"],
    [{ clusterWide: true, watchNamespaces: ["a"] }, "not both"],
  ])("%j is refused", async ([values, message]) => {
    await expect(renderText(values)).rejects.toThrow(new RegExp(`failed: .*${message}`, "s"));
  });

  test.for([
    [{}, ["ops"]],
    [{ watchNamespaces: ["b", "a"] }, ["a", "b"]],
    [{ clusterWide: true }, "all"],
  ])("with %j it grants the very Lease that the operator takes", async ([values, scope]) => {
    const names = (await render({ ...withoutGate, ...values }))
      .flatMap(({ rules = [] }) => rules)
      .flatMap(({ resourceNames = [] }) => resourceNames);
    expect(names).toEqual([leaseName("migrations", scope)]);
  });

  test("patches get a Deployment and an account apart, with no webhook and no access to targets", async () => {
    const objects = await render(withPatches);
    const pods = ofKind(objects, "Deployment").map(({ spec }) => spec.template.spec);
    const clusterRules = ofKind(objects, "ClusterRole").find(({ metadata }) =>
      metadata.name.endsWith(".patches"),
    ).rules;

    expect(pods.map(({ serviceAccountName, containers }) => [serviceAccountName, containers[0].args[1]])).toEqual([
      ["keelson", "--modules=migrations"],
      ["keelson-programs", "--modules=patches"],
    ]);
    expect(clusterRules.flatMap(({ resources }) => resources).sort()).toEqual([
      "customresourcedefinitions",
      "events",
      "patches",
      "patches/status",
      "serviceaccounts",
    ]);
    expect([...ofKind(objects, "MutatingWebhookConfiguration"), ...ofKind(objects, "Service")]).toEqual([]);
  });

  test("pipelines join that Deployment, and Operators' default permissions go to another account and include no Secrets", async () => {
    const objects = await render({
      ...withPatches,
      pipelines: { enabled: true, limits: { rowsPerController: 5_000_000 } },
    });
    const role = (suffix) => ofKind(objects, "ClusterRole").find(({ metadata }) => metadata.name.endsWith(suffix));
    const binding = ofKind(objects, "ClusterRoleBinding").find(({ metadata }) =>
      metadata.name.endsWith(".pipeline-account"),
    );

    expect(ofKind(objects, "Deployment")[1].spec.template.spec.containers[0].args).toEqual(
      expect.arrayContaining([
        "--modules=patches,pipelines",
        "--pipeline-default-account=ops/keelson-pipelines",
        "--pipeline-limits=rowsPerController=5000000",
        "--webhook-bind-address=0",
      ]),
    );
    expect(binding.subjects).toMatchObject([{ name: "keelson-pipelines" }]);
    expect(JSON.stringify([role(".pipeline-account").rules, role(".pipelines").rules])).not.toMatch(/secrets|\*/);
    expect(JSON.stringify(role(".pipelines").rules)).not.toContain("configmaps");
    expect(role(".aggregated").aggregationRule.clusterRoleSelectors).toEqual([
      { matchLabels: { "keelson.dev/aggregate-to-pipelines": "true" } },
    ]);
  });

  test("redkey runs beside migrations under a Role, which cannot exec into pods or create PersistentVolumeClaims", async () => {
    const redkey = { enabled: true, defaultImage: "valkey/valkey:9", evictionWebhook: false };
    const objects = await render({ ...withoutGate, redkey });
    const rules = JSON.stringify(ofKind(objects, "Role").map(({ rules }) => rules));

    expect(ofKind(objects, "Deployment").map(({ spec }) => spec.template.spec.containers[0])).toMatchObject([
      {
        args: expect.arrayContaining(["--modules=migrations,redkey"]),
        env: expect.arrayContaining([{ name: "RELATED_IMAGE_REDIS", value: "valkey/valkey:9" }]),
      },
    ]);
    expect(ofKind(objects, "ClusterRole")).toEqual([]);
    expect(rules).toContain('"resources":["persistentvolumeclaims"],"verbs":["get","list","watch","patch","delete"]');
    expect(rules).not.toMatch(/pods\/exec|\*/);
  });

  const noGateWebhook = { migrations: { gate: { webhook: false } } };
  test.for([
    [{}, ["webhook", "nodes"]],
    [{ migrations: { enabled: false } }, ["webhook", "nodes"]],
    [{ ...noGateWebhook, clusterWide: true }, ["webhook", "nodes"]],
    [{ ...noGateWebhook, redkey: { evictionWebhook: true } }, ["webhook", "nodes"]],
    [{ webhook: { certs: "secret" } }, ["webhook", "nodes"]],
    [{ redkey: { evictionWebhook: false } }, ["nodes"]],
    [{ ...noGateWebhook, metrics: { enabled: true, secure: true } }, ["nodes"]],
    [{ rbac: { create: false }, redkey: { evictionWebhook: true } }, ["webhook"]],
    [{ rbac: { create: false } }, []],
    [{ ...withoutGate, webhook: { certs: "secret" } }, []],
    [noGateWebhook, []],
    [{ redkey: { enabled: false, evictionWebhook: true } }, []],
  ])("with %j redkey learns of drains from %j", async ([values, sources]) => {
    const objects = await render({ ...values, redkey: { enabled: true, ...values.redkey } });
    const names = objects.map(({ metadata }) => metadata.name);
    const found = { webhook: "keelson.ops.redkey-eviction", nodes: "keelson.ops.redkey.nodes" };

    expect(Object.keys(found).filter((source) => names.includes(found[source]))).toEqual(sources);
  });

  test("the chart's NetworkPolicy admits the API servers to the eviction webhook", async () => {
    const from = [{ ipBlock: { cidr: "10.0.0.0/24" } }];
    const webhook = { networkPolicy: { enabled: true, from } };
    const objects = await render({ migrations: { enabled: false }, redkey: { enabled: true }, webhook });
    const { ports } = ofKind(objects, "Deployment")[0].spec.template.spec.containers[0];
    const port = ports.find(({ name }) => name === "webhook").containerPort;

    expect(ofKind(objects, "NetworkPolicy")[0].spec.ingress).toContainEqual({ from, ports: [{ port }] });
  });

  test("Keelson is given labels that select its pods whatever they are named, unless it is on the host's network", async () => {
    const peerAndPods = async (values) => {
      const objects = await render({ ...withPatches, redkey: { enabled: true }, ...values });
      const pods = ofKind(objects, "Deployment").map(({ spec }) => spec.template);
      const env = pods[0].spec.containers[0].env.map(({ name, value = "ops" }) => [name, value]);
      return [operatorPodsOf(Object.fromEntries(env)), pods];
    };
    const podLabels = { "keelson.dev/operator": "no", "app.kubernetes.io/component": "mine" };
    const [peer, pods] = await peerAndPods({ nameOverride: "other", fullnameOverride: "else", podLabels });
    const isSelected = ({ metadata }) => matchesSelector({ matchLabels: peer.podLabels }, metadata.labels);

    expect([peer.namespace, pods.map(isSelected)]).toEqual(["ops", [true, false]]);
    expect((await peerAndPods({}))[0]).toEqual(peer);
    expect((await peerAndPods({ hostNetwork: true }))[0]).toBeUndefined();
  });

  test("the OLM bundle declares the eviction webhook, and the permission to watch Nodes", async () => {
    const images = { operator: parseReference("localhost/a:1", ""), redis: parseReference("localhost/b:1", "") };
    const files = await olmFiles(images, "localhost/bundle:1");
    const { spec } = parse(files[`bundle/manifests/keelson.v${manifest.version}.clusterserviceversion.yaml`]);

    expect(spec.webhookdefinitions.filter(({ type }) => type === "ValidatingAdmissionWebhook")).toMatchObject([
      {
        webhookPath: "/redkey-eviction",
        deploymentName: "keelson",
        targetPort: 9443,
        failurePolicy: "Ignore",
        sideEffects: "NoneOnDryRun",
      },
    ]);
    expect(JSON.stringify(spec.install.spec.clusterPermissions)).toContain('["nodes"]');
  });

  test.for([
    [undefined, [["Deny"]]],
    ["Warn", [["Warn"]]],
    ["Off", []],
    [false, []],
  ])("accountPolicy %j binds the policy with %j", async ([accountPolicy, actions]) => {
    const bindings = ofKind(await render({ ...withPatches, accountPolicy }), "ValidatingAdmissionPolicyBinding");
    expect(bindings.map(({ spec }) => spec.validationActions)).toEqual(actions);
  });

  test("patch-operator's Service name is in the certificate, whoever issues that", async () => {
    const issuedBy = (certs, more) => render({ ...withInject, webhook: { certs, ...more } });
    expect(JSON.stringify(await issuedBy("self"))).toContain(`--webhook-hosts=${upstreamHost}`);

    const managed = await issuedBy("cert-manager");
    expect(ofKind(managed, "Certificate")).toMatchObject([
      { metadata: { name: "webhook-server-cert" }, spec: { dnsNames: expect.arrayContaining([upstreamHost]) } },
    ]);
    expect(ofKind(managed, "MutatingWebhookConfiguration")[0].metadata.annotations).toEqual({
      "cert-manager.io/inject-ca-from": "ops/webhook-server-cert",
    });
    expect(ofKind(managed, "Deployment")[1].spec.template.spec.volumes[0].secret.secretName).toBe(
      ofKind(managed, "Certificate")[0].spec.secretName,
    );

    const provided = await issuedBy("secret", {
      annotations: { "service.beta.openshift.io/serving-cert-secret-name": "NAME" },
    });
    expect(
      ofKind(provided, "Service")
        .filter(({ metadata }) => metadata.annotations)
        .map(({ metadata }) => [metadata.name, Object.values(metadata.annotations)]),
    ).toEqual([["patch-operator-webhook-service", ["keelson-programs-webhook"]]]);
  });

  test("with every option on, a strict dry run accepts it", async (t) => {
    const values = {
      ...withInject,
      pipelines: { enabled: true },
      fullnameOverride: "k".repeat(60),
      webhook: {
        clientCA: "PEM\n",
        extraConfigurations: ["theirs"],
        networkPolicy: { enabled: true, from: [{ ipBlock: { cidr: "10.0.0.0/24" } }] },
      },
      replicaCount: 2,
      metrics: { enabled: true },
      podDisruptionBudget: { enabled: true, maxUnavailable: 0 },
      migrations: { job: { activeDeadlineSeconds: 2147483647 }, gate: { enabled: true } },
      image: { tag: 20260101 },
      podLabels: { team: "1" },
      nodeSelector: { disk: "fast" },
      tolerations: [{ operator: "Exists" }],
      extraEnv: [{ name: "A", value: "b" }],
      extraArgs: ["--log-level=debug"],
      global: { anything: true },
    };
    const input = await renderText(values, await newNamespace(t));

    expect(input).toMatch(/--active-deadline-seconds=2147483647/);
    expect(input).toMatch(/keelson:20260101"/);
    expect(input).toMatch(/maxUnavailable: 0/);
    expect(await kubectl(["apply", "--dry-run=server", "--validate=strict", "-f", "-"], { input })).toContain(
      "poddisruptionbudget",
    );
  });

  test("its pods are admitted in a restricted namespace", async (t) => {
    const namespace = await newNamespace(t, { "pod-security.kubernetes.io/enforce": "restricted" });
    await helm([
      "install",
      "keelson",
      "charts/keelson",
      "-n",
      namespace,
      // With no pod to serve it, a webhook for the whole cluster would refuse other tests' pods.
      "--set=patches.enabled=true,clusterWide=true,accountPolicy=Off,migrations.gate.webhook=false",
    ]);
    expect(await until("both pods", async () => (await admin.list(Pod, { namespace })).at(1))).toBeDefined();
  });
});

test("generated files are current; if not, run npm run generate", async (t) => {
  t.skip(chosenVersions.kubernetes !== defaultVersions.kubernetes, "they come from the default version's API");
  for (const [path, text] of Object.entries(await generatedFiles(admin)))
    expect(await readFile(inRepository(path), "utf8")).toBe(text);
});
