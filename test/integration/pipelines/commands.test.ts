import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFile } from "node:fs/promises";
import { describe, expect, test } from "vitest";
import { parse } from "yaml";
import { stringifyJson } from "../../../src/formats/json.ts";
import { inRepository } from "../../../tools/common/paths.ts";
import { attempt } from "../../../tools/common/shell.ts";
import { until } from "../../../tools/common/wait.ts";
import { admin, cluster, kind, newNamespace } from "../../support/cluster/cluster.ts";
import { keelson } from "../../support/common/processes.ts";

/** With no cluster to be found. */
const pipeline = (args, ...documents) =>
  attempt(keelson[0], [keelson[1], "pipeline", ...args], {
    cwd: inRepository("."),
    env: { KUBECONFIG: "/nonexistent" },
    input: documents.map(stringifyJson).join("\n---\n"),
  });
const configMaps = { apiGroup: "", kind: "ConfigMap" };
const configMap = (name, data) => ({ apiVersion: "v1", kind: "ConfigMap", metadata: { name }, data });
const specOf = (row, more = {}) => ({
  controllers: [
    {
      name: "c",
      sources: [configMaps],
      pipeline: [{ "@project": { metadata: { name: "$.metadata.name" }, ...row } }],
      target: { kind: "Out" },
      ...more,
    },
  ],
});
const out = (name, more) => ({ kind: "Out", metadata: { name }, ...more });

describe.concurrent("keelson pipeline test", () => {
  test("the examples pass their own tests", async () => {
    const { code, stdout } = await pipeline([
      "test",
      "examples/config-deployment/test.yaml",
      "examples/service-health/test.yaml",
      "examples/web-app/test.yaml",
    ]);
    expect([code, stdout.match(/^ok /gm)]).toEqual([0, ["ok ", "ok ", "ok "]]);
  });

  test("a failed expectation is exit 1, with the step and a diff", async () => {
    const expectation = {
      objects: [out("a", { n: 2, also: "x" }), out("b")],
      absent: [out("a")],
      counts: [{ kind: "Out", count: 3 }],
      errors: ["@div"],
    };
    const steps = [{ apply: [configMap("a", { n: "1" }), configMap("bad", { n: "x" })] }, { expect: expectation }];

    expect(await pipeline(["test", "-"], specOf({ n: { "@int": "$.data.n" } }), { name: "sums", steps })).toEqual({
      code: 1,
      stderr: "",
      stdout: expect.stringMatching(
        new RegExp(
          [
            "^FAILED  sums",
            "step 2:",
            "Out a differs \\(- expected, \\+ found\\)",
            "- n: 2",
            "\\+ n: 1",
            '- also: "x"',
            "\\+ also: \\(absent\\)",
            "Out b does not exist; there are: a",
            "Out a exists",
            "expected 3 of Out, found 1: a",
            "unexpected error: .*@int.*default/bad.*",
            "no error contains: @div\n$",
          ].join("\n  "),
        ),
      ),
    });
  });

  test("the clock and random numbers are fixed, time moves when told, and a restart loses input views", async () => {
    const sources = [{ kind: "In" }, { kind: "Tick", type: "Periodic", parameters: { period: "1h" } }];
    const spec = specOf({ at: "@now", pick: { "@rnd": [0, 1_000_000] } }, { sources });
    const steps = [
      { apply: { kind: "In", metadata: { name: "a" } }, expect: out("a", { at: "2030-01-01T00:00:00Z" }) },
      { advance: "90m", expect: out("a", { at: "2030-01-01T01:00:00Z" }) },
      { restart: true, expect: { absent: [out("a")] } },
      { apply: { kind: "In", metadata: { name: "a" } }, expect: out("a", { pick: -1 }) },
    ];

    const [first, second] = await Promise.all([1, 2].map(() => pipeline(["test", "-f", "-"], spec, { steps })));

    expect(first.stdout).toMatch(/step 4:.*\+ pick: \d+/s);
    expect(second).toEqual(first);
  });

  test.for([
    [[specOf({ n: { "@concta": [] } })], /controller "c".*pipeline\[0\]\.@project\.n.*did you mean @concat/],
    [[specOf({}, { sources: [{ ...configMaps, type: "Periodc" }] })], /sources\[0\]\.type .*did you mean Periodic/],
    [[specOf({}, { sql: "SELECT 1" })], /sql and circuit are not supported/],
    [[specOf({}, { tagret: {} })], /standard input:1: .*\.spec\.controllers\[0\]\.tagret is not a known field/],
    [[specOf({}), { steps: [{ aply: [] }] }], /standard input:3: \.steps\[0\]\.aply is not a known field/],
    [[specOf({}), { steps: [{ delete: configMap("none") }] }], /step 1: there is no ConfigMap none to delete/],
    [
      [specOf({}), { steps: [{ expect: [{ kind: "Typo", metadata: { name: "a" } }] }] }],
      /no controller uses a view Typo/,
    ],
    [[configMap("a")], /the files hold no Operator/],
  ])("bad input %# is exit 2 and one message", async ([documents, message]) => {
    expect(await pipeline(["test", "-"], ...documents)).toEqual({
      code: 2,
      stdout: "",
      stderr: expect.stringMatching(message),
    });
  });
});

describe.concurrent("keelson pipeline explain and graph", () => {
  test("explain gives the join's plan and the least rights, and with objects each stage's rows", async () => {
    const { stdout } = await pipeline(
      ["explain", "examples/config-deployment/operator.yaml", "examples/config-deployment/crd.yaml", "-"],
      configMap("settings"),
      {
        apiVersion: "dcontroller.io/v1alpha1",
        kind: "ConfigDeployment",
        metadata: { name: "web" },
        spec: { configMap: "settings", deployment: "web" },
      },
    );

    expect(stdout).toMatch(
      /classic dialect.*@join \(pipeline\[0\], 1 row\).*index ConfigMap by.*@project \(pipeline\[1\], 1 row\).*config-hash/s,
    );
    expect(parse(stdout.split("Its account needs:")[1])).toEqual([
      { apiGroups: [""], resources: ["configmaps"], verbs: ["list", "watch"] },
      { apiGroups: ["apps"], resources: ["deployments"], verbs: ["get", "list", "watch", "patch"] },
      { apiGroups: ["dcontroller.io"], resources: ["configdeployments"], verbs: ["list", "watch"] },
    ]);
  });

  test("explain warns of a product", async () => {
    const joined = { sources: [configMaps, { kind: "In" }], pipeline: [{ "@join": true }, { "@project": "$.In" }] };
    expect((await pipeline(["explain", "-"], specOf({}, joined))).stdout).toContain("warning:");
  });

  test("the manual's graph is the one that graph prints, and a name stays text in both formats", async () => {
    const { stdout } = await pipeline(["graph", "examples/service-health/operator.yaml"]);
    expect(await readFile(inRepository("docs/pipeline-tutorial.md"), "utf8")).toContain(stdout);

    const odd = specOf({}, { name: 'a"]; <b>\\' });
    expect((await pipeline(["graph", "-"], odd)).stdout).toContain('["a#34;#93;#59; #60;b#62;#92;<br>@project"]');
    expect((await pipeline(["graph", "--format=dot", "-"], odd)).stdout).toContain('label="a\\"]; <b>\\\\\\n@project"');
  });
});

test("the library's example feeds a view to its own code, and stops cleanly", async (t) => {
  const namespace = await newNamespace(t);
  const EndpointSlice = kind("discovery.k8s.io/v1", "EndpointSlice");
  const program = spawn(process.execPath, ["--import", "tsx", "examples/library/main.ts"], {
    cwd: inRepository("."),
    env: { ...process.env, KUBECONFIG: cluster.kubeconfig },
    stdio: ["ignore", "pipe", "inherit"],
  });
  t.onTestFinished(() => program.kill("SIGKILL"));
  let output = "";
  program.stdout.on("data", (chunk) => (output += chunk));
  const printed = (type, rest = "") =>
    until(type, () => output.includes(`${type} ${namespace.replaceAll("-", "_")}_web${rest}\n`));
  const metadata = { namespace, name: "web-1", labels: { "kubernetes.io/service-name": "web" } };
  const put = (...addresses) =>
    admin.apply(EndpointSlice, {
      metadata,
      addressType: "IPv4",
      endpoints: addresses.map((one) => ({ addresses: [one] })),
    });

  await put("10.0.0.2");
  await printed("added", " 10.0.0.2");
  await put("10.0.0.2", "10.0.0.1");
  await printed("updated", " 10.0.0.1,10.0.0.2");
  await admin.delete(EndpointSlice, metadata);
  await printed("deleted");

  program.kill("SIGTERM");
  expect(await once(program, "exit")).toEqual([0, null]);
});
