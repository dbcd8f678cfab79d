import { once } from "node:events";
import { existsSync } from "node:fs";
import { readFile, stat, writeFile } from "node:fs/promises";
import { createServer } from "node:https";
import { type AddressInfo, connect } from "node:net";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { WebSocketServer } from "ws";
import { viewCommand } from "../../../src/cli/view/command.ts";
import { forwardPort } from "../../../src/kube/client/port-forward.ts";
import { Pod } from "../../../src/kube/objects/kinds.ts";
import { viewGroup } from "../../../src/modules/pipelines/views/store.ts";
import { until } from "../../../tools/common/wait.ts";
import {
  access,
  admin,
  cluster,
  newAccount,
  newNamespace,
  type Scenario,
  scratchFolder,
  writeKubeconfig,
} from "../../support/cluster/cluster.ts";
import {
  ca,
  certificateFor,
  group,
  kubectlWith,
  newViewServer,
  rootToken,
  type ViewServer,
} from "../../support/pipelines/views.ts";

/** Runs the command in this process, so tests of this file take turns. */
function start(...args: string[]) {
  const printed = { stdout: "", stderr: "" };
  const spies = (["stdout", "stderr"] as const).map((name) =>
    vi.spyOn(process[name], "write").mockImplementation((chunk) => {
      printed[name] += chunk;
      return true;
    }),
  );
  const done = viewCommand()
    .parseAsync(args, { from: "user" })
    .finally(() => spies.map((spy) => spy.mockRestore()))
    .then(() => printed.stdout);
  return {
    printed,
    done,
    shows: (what: RegExp) =>
      Promise.race([done, until(String(what), () => what.test(printed.stdout + printed.stderr), { everyMs: 10 })]),
    interrupt: () => {
      process.emit("SIGHUP");
      return done;
    },
  };
}

function directly({ url, caFile }: ViewServer, kubeconfig = cluster.kubeconfig): string[] {
  return [`--server=${url}`, `--certificate-authority=${caFile}`, `--kubeconfig=${kubeconfig}`];
}

/** Stands in for an API server and a kubelet: two pods, of which only the leader listens. Resolves to a kubeconfig. */
async function clusterAround(
  scenario: Scenario,
  state: { leader: string; ports: Record<string, number> },
): Promise<string> {
  const spec = { containers: [{ ports: [{ name: "views", containerPort: 8443 }] }] };
  const pods = ["p1", "p2"].map((name) => ({ metadata: { namespace: "k", name }, spec, status: { phase: "Running" } }));
  const server = createServer(await certificateFor("127.0.0.1"), ({ url = "" }, response) => {
    const lease = { metadata: { name: "keelson-pipelines" }, spec: { holderIdentity: `${state.leader}_uuid` } };
    response.end(JSON.stringify({ metadata: {}, items: url.includes("/leases") ? [lease] : pods }));
  });
  new WebSocketServer({ server }).on("connection", (peer, { url = "" }) => {
    for (const channel of [0, 1]) peer.send(Buffer.of(channel, 0xfb, 0x20));
    const port = state.ports[/pods\/(\w+)\/portforward/.exec(url)?.[1] ?? ""];
    if (port === undefined) return peer.send(Buffer.from("\x01connection refused"), () => peer.close());
    const socket = connect(port, "127.0.0.1").on("error", () => undefined);
    socket.on("data", (chunk) => peer.send(Buffer.concat([Buffer.of(0), chunk]))).on("close", () => peer.close());
    peer.on("message", (message: Buffer) => socket.write(message.subarray(1))).on("close", () => socket.destroy());
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close());
  const url = new URL(`https://127.0.0.1:${(server.address() as AddressInfo).port}`);
  return writeKubeconfig(scenario, { server: url, ca }, { token: rootToken });
}

test("get lists views, selects objects and prints them exactly", async (scenario) => {
  const server = await newViewServer(scenario);
  server.put("one", { labels: { app: "\x1b[2J" } }, { big: 2n ** 63n - 1n });
  server.put("x/y", { namespace: undefined });
  const get = (...args: string[]) => start("get", ...args, ...directly(server)).done;

  expect(await get()).toMatch(/^NAME +KIND +APIVERSION\nnote.shop +Note +shop.view/);
  expect(await get("Note", "-A", "-l", "app")).toMatch(/^NAMESPACE.*\na +one +<none> +app=\\u001b\[2J +<none>\n$/);
  expect(await get("note.shop", "one", "-n", "a", "-o", "yaml")).toContain("big: 9223372036854775807");
  expect(JSON.parse(await get(`note.${group}`, "-n", "", "-o", "json")).items).toMatchObject([
    { metadata: { name: "x/y" } },
  ]);
  expect(await get("note", "x/y", "-n", "")).toContain("x/y");
  await expect(get("note", "two", "-A")).rejects.toThrow("no namespace has a Note two");
  await expect(get("notes")).rejects.toThrow("did you mean note?");
  server.views.declare(viewGroup("bank"), "Note");
  await expect(get("note")).rejects.toThrow("use note.bank or note.shop");
});

test("the token is the kubeconfig's, a given one or an account's", async (scenario) => {
  const server = await newViewServer(scenario);
  const namespace = await newNamespace(scenario);
  server.put("one", { namespace });
  await newAccount(namespace, "reader", [{ group, resource: "note", verbs: ["list"] }]);
  const tokenless = directly(server, await writeKubeconfig(scenario, access, {}));
  const disguised = directly(server, await writeKubeconfig(scenario, access, { token: rootToken, as: "ann" }));
  const asReader = [...directly(server), `--service-account=${namespace}/reader`];

  await expect(start("get", ...tokenless).done).rejects.toThrow(/has none; give --token, or --service-account/);
  await expect(start("get", ...disguised).done).rejects.toThrow("impersonates ann");
  expect(await start("get", ...tokenless, `--token=${rootToken}`).done).toContain("note.shop");
  expect(await start("get", "note", "-n", namespace, ...asReader).done).toContain("one");
  await expect(start("get", "note", "-A", ...asReader).done).rejects.toThrow(':reader" cannot list');
  await expect(start("get", `--server=${server.url}`, `--token=${rootToken}`).done).rejects.toThrow(
    "--certificate-authority",
  );
});

test("a watch through the leader's tunnel lists again after a gap, and fails when the view is gone", async (scenario) => {
  const server = await newViewServer(scenario, { limits: { historyChanges: 1 } });
  const state = { leader: "p1", ports: { p2: Number(server.url.port) } };
  const args = ["get", "note", "-A", "--watch", `--kubeconfig=${await clusterAround(scenario, state)}`];
  await expect(start(...args).done).rejects.toThrow(/cannot reach Pod k\/p1.*connection refused/);
  state.leader = "p2";
  server.put("one");

  const interrupted = start(...args, "-o", "json");
  await interrupted.shows(/"one"/);
  expect(JSON.parse(await interrupted.interrupt())).toMatchObject({ type: "ADDED", object: { kind: "Note" } });

  const watch = start(...args);
  await watch.shows(/ADDED +a +one/);
  server.view.delete("a/one", "pipeline");
  await watch.shows(/DELETED +a +one/);
  server.put("two");
  server.put("three");
  await watch.shows(/ADDED +a +two/);
  expect(watch.printed.stderr).toContain("listing again");
  server.views.remove(server.view);
  await expect(watch.done).rejects.toThrow("there is no view note");
});

test("the kubeconfig works whatever the leader's certificate, follows a new leader and holds no cluster token", async (scenario) => {
  const foreign = await certificateFor("elsewhere.test");
  const [first, second] = [await newViewServer(scenario, { keyPair: () => foreign }), await newViewServer(scenario)];
  second.put("two");
  const state = { leader: "p1", ports: { p1: Number(first.url.port), p2: Number(second.url.port) } };
  const file = join(await scratchFolder(scenario), "views");
  const args = ["kubeconfig", file, `--kubeconfig=${await clusterAround(scenario, state)}`];
  const command = start(...args);
  await command.shows(/Serving views/);
  const input = `apiVersion: ${group}/v1alpha1\nkind: Note\nmetadata: {name: one}`;

  expect((await stat(file)).mode & 0o777).toBe(0o600);
  expect(await readFile(file, "utf8")).not.toMatch(new RegExp(`insecure|${rootToken}`));
  expect(await kubectlWith(file, ["apply", "-f", "-"], { input })).toMatchObject({ code: 0, stderr: "" });
  expect([...first.view.entries.keys()]).toEqual(["default/one"]);
  expect((await kubectlWith(file, ["get", "note", "--token=guess"])).stderr).toContain("logged in");
  state.leader = "p2";
  await first.close();
  await until("the new leader", async () => (await kubectlWith(file, ["get", "note", "-A"])).stdout.includes("two"));

  await command.interrupt();
  expect(existsSync(file)).toBe(false);
  await writeFile(file, "precious");
  await expect(start(...args).done).rejects.toThrow("it exists");
  expect(await readFile(file, "utf8")).toBe("precious");
});

test("a real API server takes the port-forward request as far as looking for the pod's node", async (scenario) => {
  const namespace = await newNamespace(scenario);
  await until("a pod", () =>
    admin.create(Pod, {
      metadata: { namespace, name: "p" },
      spec: { schedulerName: "none", containers: [{ name: "c", image: "none" }] },
    }),
  );

  const forwarding = forwardPort(access, { namespace, name: "p", port: 8443 }, new AbortController().signal);

  await expect(forwarding).rejects.toThrow("does not have a host assigned");
});
