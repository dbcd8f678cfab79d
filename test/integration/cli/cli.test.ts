import { describe, expect, test } from "vitest";
import { freePorts } from "../../../tools/cluster/local.ts";
import { inRepository } from "../../../tools/common/paths.ts";
import { attempt } from "../../../tools/common/shell.ts";
import { packages } from "../../../tools/pinned-programs/catalog.ts";
import { program } from "../../../tools/pinned-programs/install.ts";
import {
  access,
  cluster,
  newAccount,
  newNamespace,
  scratchFolder,
  writeKubeconfig,
} from "../../support/cluster/cluster.ts";
import { keelson, LoggingProcess, onLoopback } from "../../support/common/processes.ts";
import { App, upstreamRules } from "../../support/migrations/app.ts";

async function refusal(args, env = {}) {
  const { code, stdout, stderr } = await attempt(keelson[0], [keelson[1], "run", ...onLoopback, ...args], { env });
  expect({ code, stdout, stderr }).toEqual({
    code: 2,
    stdout: "",
    stderr: expect.stringMatching(/^keelson: [^\n]+\n$/),
  });
  return stderr;
}

describe.concurrent("keelson run", () => {
  test.for([
    ["--backoff-limit=-1", "from 0 to 2147483647"],
    ["--active-deadline-seconds=2147483648", "--active-deadline-seconds"],
    ["--ttl-seconds-after-finished=1.5", "--ttl-seconds-after-finished"],
    ["--leader-elect=maybe", "true or false"],
    ["--leader-elcet", "Did you mean --leader-elect?"],
    ["--modules=migration", "choose from migrations"],
    ["--metrics-bind-address=8080", ":PORT"],
    ["--watch-namespace=Shop", "not a namespace name"],
    ["--watch-namespace=a --watch-all-namespaces", "contradict"],
    ["--inject-lookup-account=lookup", "NAMESPACE/NAME"],
    ["--pipeline-limits=rows=5", "rowsPerController"],
    ["--webhook-hosts=a.svc", "needs --webhook-cert-secret"],
    ["--log-level=\u001b[2J", "\\u001b[2J"],
    ["--kubeconfig=/nonexistent", "cannot read kubeconfig /nonexistent"],
  ])("%j is refused in one line", async ([flags, expected]) => {
    expect(await refusal(flags.split(" "))).toContain(expected);
  });

  test("no configuration is an error, not a guess", async (t) => {
    expect(
      await refusal([], { HOME: await scratchFolder(t), KUBECONFIG: "", KUBERNETES_SERVICE_HOST: undefined }),
    ).toContain("no cluster is configured");
  });

  test("an unreachable cluster is one message that names it", async (t) => {
    const server = new URL(`https://127.0.0.1:${(await freePorts(1))[0]}`);
    expect(await refusal(["--kubeconfig", await writeKubeconfig(t, { server }, {})])).toContain(
      `cannot reach the API server at ${server.origin}: connect ECONNREFUSED`,
    );
  });

  test("a wrong token is one message that does not quote it", async (t) => {
    expect(await refusal(["--kubeconfig", await writeKubeconfig(t, access, { token: "hunter2" })])).toBe(
      "keelson: sign in to the API server: Unauthorized\n",
    );
  });

  test("a port in use is one message that names the flag", async () => {
    expect(
      await refusal(["--kubeconfig", cluster.kubeconfig, `--metrics-bind-address=127.0.0.1:${access.server.port}`]),
    ).toMatch(/in use.*--metrics-bind-address/);
  });

  test("missing RBAC rules are one message that lists them all", async (t) => {
    const namespace = await newNamespace(t);
    const rules = upstreamRules.map((rule) => ({
      ...rule,
      verbs: rule.verbs.filter((verb) => verb !== "delete" && verb !== "update"),
    }));
    const kubeconfig = await writeKubeconfig(t, access, { token: await newAccount(namespace, "limited", rules) });

    expect(
      await refusal(["--kubeconfig", kubeconfig, "--watch-namespace", namespace, "--modules=migrations"]),
    ).toContain(
      `system:serviceaccount:${namespace}:limited is not allowed to delete jobs.batch in namespace ${namespace}; update configmaps in namespace ${namespace}.`,
    );
  });

  test.for(["node20", "node24"])(
    "on %s, flags with no command serve POD_NAMESPACE under upstream's Role",
    async (node, t) => {
      const namespace = await newNamespace(t);
      const KUBECONFIG = await writeKubeconfig(t, access, {
        token: await newAccount(namespace, "operator", upstreamRules),
      });
      const command = [
        await program(packages[node]),
        inRepository("dist/main.js"),
        "--leader-elect",
        "--backoff-limit=7",
        ...onLoopback,
      ];
      const operator = new LoggingProcess(command, { KUBECONFIG, POD_NAMESPACE: namespace });
      t.onTestFinished(() => operator.kill());
      const app = new App(namespace);

      await app.apply();
      await app.reaches("JobStarting");

      expect((await app.job()).spec.backoffLimit).toBe(7);
      expect(await operator.logged("ready")).toMatchObject({ modules: ["migrations"], scope: [namespace] });
      expect(await operator.kill("SIGTERM")).toBe(0);
      expect(
        operator.stderr
          .trim()
          .split("\n")
          .filter((line) => !line.startsWith("{") || line.includes('"level":"error"')),
      ).toEqual([]);
    },
  );
});
