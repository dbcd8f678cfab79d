/** Each page of `keelson ui`, from the installed tarball, in Chromium. `Tab.finish` has the checks that all pages share. */
import { existsSync } from "node:fs";
import { readFile, stat, writeFile } from "node:fs/promises";
import { delimiter, dirname, join } from "node:path";
import { pathToFileURL } from "node:url";
import { afterAll, describe, expect, test } from "vitest";
import { Deployment } from "../../../src/kube/objects/kinds.ts";
import { RedkeyBackup } from "../../../src/modules/redkey/api/kind.ts";
import { attempt } from "../../../tools/common/shell.ts";
import { until } from "../../../tools/common/wait.ts";
import {
  admin,
  cluster,
  grant,
  kubectl,
  newAccount,
  newNamespace,
  scratchFolder,
} from "../../support/cluster/cluster.ts";
import { installTarball } from "../../support/common/tarball.ts";
import { install } from "../../support/plan/manifests.ts";
import { RedkeyFixture } from "../../support/redkey/redkey-fixture.ts";
import { launchBrowser, startUi } from "../../support/ui/browser.ts";
import { Shop, secretValues } from "../../support/ui/shop.ts";
import { Tab } from "../../support/ui/tab.ts";

const file = { onTestFinished: afterAll };
const namespace = await newNamespace(file);
const shop = new Shop(namespace);
const [browser, keelson] = await Promise.all([launchBrowser(file), installTarball(file), shop.install(file)]);

const markup = "<img/src=x/onerror=alert(1)>";
const read = ["get", "list", "watch"];
const open = (t, path, { flags = ["-n", namespace], ...options } = {}) =>
  Tab.open(t, { browser, command: [keelson, "ui", ...flags], path, ...options });

test("the installed package also prints a plan in a terminal", async () => {
  const result = await attempt(keelson, ["plan", "-n", namespace, "-f", "-"], {
    env: { KUBECONFIG: cluster.kubeconfig },
    input: JSON.stringify(shop.migrating("printed", "v1", "")),
  });
  expect(result).toMatchObject({ code: 0, stdout: expect.stringContaining("printed runs a migration to") });
});

describe.concurrent("keelson ui", () => {
  test("a Redkey's page follows its slots, servers, revisions and backups", async (t) => {
    const redkey = new RedkeyFixture(namespace);
    await redkey.create({ primaries: 1, replicasPerPrimary: 1 });
    const tab = await open(t, `/redkey/${namespace}/cache`);
    await tab.shows(tab.card("Backups"), "There are no backups.");
    await tab.shows(tab.card("Slots"), "A 16,384 slots");
    await tab.shows(tab.card("Servers"), /replica of cache-\d/, "Link up", "Under 1 MiB");
    const [{ spec }] = await redkey.pods();
    await tab.shows(tab.card("Nodes and zones"), spec.nodeName, "cache-0", "cache-1");

    await redkey.edit({ primaries: 2 });
    await tab.shows(tab.card("Revisions"), "Revision 2", "2 primaries, 1 replica each");
    await tab.loseCluster(() =>
      admin.create(RedkeyBackup, { metadata: { namespace, name: "nightly" }, spec: { redkey: "cache" } }),
    );
    await tab.shows(tab.card("Backups"), "nightly", "Pending", "spec.backups");
    await tab.shows(tab.card("Slots"), "A 8,192 slots", "B 8,192 slots", "All 16,384 have an owner");
    await tab.finish();
  });

  test("a workload's page shows a running and a failed migration, who is held, and a masked log", async (t) => {
    const printing = `console.log("${markup}", process.env.PASSWORD, btoa(process.env.NOTE));`;
    const failingOnSignal = "process.on('SIGTERM', () => process.exit(1)); setInterval(() => {}, 1e6);";
    await shop.deploy(shop.migrating("api", "v1", failingOnSignal + printing));
    const tab = await open(t, `/deployment/${namespace}/api`);
    await tab.shows(tab.card("Migrations"), "Running");
    await tab.shows(tab.card("Log"), `${markup} *** ***`);
    await tab.shows(tab.card("Held pods"), /api-\w+-\w+Held/);
    await tab.shows(tab.card("Waiting workloads"), "No workload waits for this one.");

    await shop.deploy(shop.workload("worker", { "keelson.dev/migration-wait-for": "deployment/api" }));
    await tab.shows(tab.card("Waiting workloads"), "worker");
    await tab.loseCluster(() => shop.signalMigration("api"));
    await tab.shows(tab.card("Health"), "Stuck", "keelson migration");
    await tab.shows(tab.card("Migrations"), "Failed");
    await tab.shows(tab.card("Log"), `${markup} *** ***`);

    await shop.deploy(shop.migrating("api", "v2", ""));
    await tab.shows(tab.card("Migrations"), /Succeeded.*Failed/);
    await tab.shows(tab.card("Held pods"), "No pod is held.");
    await tab.finish();
  });

  test("an Operator's page counts the rows of each stage, and puts an error at the stage that has it", async (t) => {
    await shop.putConfigMap("order-1", "order", { enabled: "yes", count: "1" });
    await shop.putConfigMap("order-2", "order", { enabled: "no", count: "2" });
    await shop.createOperator();
    const tab = await open(t, `/operator/${namespace}`);
    const parse = tab.card("Graph").locator(".controller", { hasText: "parse" });
    await tab.shows(parse, "@select1 row", "@project1 row");
    await tab.shows(tab.card("Graph"), "2 objects", "Order", "1 object");

    await shop.putConfigMap("order-3", "order", { enabled: "yes", count: markup });
    await tab.shows(parse, "@select2 rows", "@project1 error, 1 row");
    await tab.shows(tab.card("Controllers"), "Failing", "order-3");
    await tab.loseCluster(() => shop.putConfigMap("order-3", "order", { enabled: "yes", count: "3" }));
    await tab.shows(parse, "@project2 rows");
    await tab.shows(tab.card("Health"), "Ready");
    await tab.finish();
  });

  test("a Patch's page names its targets and their fields, but no value or key from a Secret", async (t) => {
    await shop.createPatch("credentials");
    const tab = await open(t, `/patch/${namespace}/credentials`);
    const row = (name) => tab.page.getByRole("row", { name });
    await tab.shows(tab.card("Entry credentials"), "It selects no object.");

    await shop.putConfigMap("billing", "client", { base: "80" });
    await tab.shows(row("billing"), "In sync", "data.password", "data.port", "1 other field");
    await tab.loseCluster(() => shop.putConfigMap("search", "client", { other: "" }));
    await tab.shows(row("search"), "Failed");
    await tab.shows(tab.card("Health"), "Stuck", "RenderFailed");

    // A connection that goes silent reports no error, and its watches would wait for minutes.
    tab.proxy.silence();
    await shop.putConfigMap("search", "client", { base: "81" });
    await tab.shows(row("search"), "In sync");
    await tab.finish();
  });

  test("the overview puts stuck objects first, and its search, commands and links work by keyboard", async (t) => {
    const waiting = (name, target) => shop.workload(name, { "keelson.dev/migration-wait-for": target }, 0);
    await shop.createIdlePatch("report-labels");
    const tab = await open(t, `/?namespace=${namespace}&search=report`, { flags: ["-A"] });
    const { page } = tab;
    await tab.shows(tab.card("By namespace"), namespace, "report-labels", "Ready");
    await tab.shows(tab.card("Doctor"), /\d+ of \d+ passed/);

    await shop.createIdlePatch("report-owner", "nobody");
    const command = `kubectl create serviceaccount nobody -n ${namespace}`;
    await tab.shows(page.locator(".card"), /Needs attention.*report-owner.*By namespace.*report-labels/, command);
    await tab.loseCluster(() => shop.deploy(waiting("report-web", markup)));
    await tab.shows(tab.card("Needs attention"), "report-web", markup);

    await page.keyboard.press("/");
    await page.keyboard.press("End");
    await page.keyboard.type("-owner");
    await tab.shows(tab.card("Needs attention"), "1 object");
    for (const _stop of ["namespace", "name", "copy"]) await page.keyboard.press("Tab");
    await page.keyboard.press("Enter");
    await until(
      "the command to be copied",
      async () => (await page.evaluate("navigator.clipboard.readText()")) === command,
    );
    await page.keyboard.press("Shift+Tab");
    await page.keyboard.press("Enter");
    await tab.shows(page.locator("h1"), "report-owner");
    await page.goBack();
    await page.getByRole("button", { name: "Ready" }).click();
    await tab.shows(tab.card("Objects"), "No object matches these filters.");
    await tab.finish();
    expect(new URL(page.url()).search).toBe(`?namespace=${namespace}&search=report-owner&state=Ready`);
    expect(await page.getByRole("searchbox").inputValue()).toBe("report-owner");
  });

  test("a plan's page leads from each change to its consequences, and follows the cluster", async (t) => {
    const manifests = [
      shop.migrating("ledger", "v1", markup),
      {
        apiVersion: "v1",
        kind: "ConfigMap",
        metadata: { name: "banner", labels: { role: "none" } },
        data: { text: "new" },
      },
      { apiVersion: "v1", kind: "Secret", metadata: { name: "copy" }, stringData: secretValues },
    ];
    const input = manifests.map((one) => JSON.stringify(one)).join("\n---\n");
    const tab = await open(t, undefined, { flags: ["-n", namespace, "-f", "-"], input });
    const changes = tab.card("Changes");
    const ledger = changes.locator(".rows > .step", { hasText: "ledger" });
    await tab.shows(changes, "3 changes", "banner is created");
    await tab.shows(tab.page.locator("main"), "The manifests were read once");
    await tab.shows(ledger.locator(".tree"), "runs a migration", markup);
    await ledger.locator("summary").first().press("Enter");
    await tab.shows(ledger, /\d consequences?/);

    await shop.putConfigMap("banner", "none", { text: "old" });
    await tab.shows(changes, "banner is changed", "~ data.text");
    await tab.loseCluster(() => shop.putConfigMap("banner", "none", { text: "new" }));
    await tab.shows(changes, "2 changes, 1 manifest unchanged");
    await tab.finish();
  });

  test("bad manifests end the command with code 2 before it serves anything", async () => {
    const result = await attempt(keelson, ["ui", "--no-open", "-f", "-"], {
      input: "apiVersion: v1\nkind: ConfigMap\n",
    });
    expect(result).toMatchObject({ code: 2, stdout: "", stderr: expect.stringContaining("needs a metadata.name") });
  });

  test("what the user may not read is called forbidden, and a log that cannot be masked is withheld", async (t) => {
    await shop.deploy(shop.migrating("audit", "v1", "console.log(process.env.NOTE); process.exit(1)", 0));
    const token = await newAccount(namespace, "guest", []);
    const tab = await open(t, "/", { token });
    const main = tab.page.locator("main");
    const visit = (path) => tab.page.goto(tab.ui.url.origin + path);
    for (const path of ["/", `/patch/${namespace}/a`, `/redkey/${namespace}/a`, "/operator/a"]) {
      await visit(path);
      await tab.shows(main, "Forbidden.", "guest");
      expect(await main.locator(".empty, .tile").count()).toBe(0);
    }

    const allow = (group, ...resources) =>
      grant(
        namespace,
        "guest",
        resources.map((resource) => ({ group, resource, verbs: read })),
      );
    await Promise.all([allow("apps", "deployments"), allow("batch", "jobs"), allow("", "configmaps")]);
    await visit(`/deployment/${namespace}/audit`);
    await tab.shows(tab.card("Health"), "Stuck");
    for (const title of ["Held pods", "Waiting workloads", "Log"]) await tab.shows(tab.card(title), "Forbidden.");
    await allow("", "pods", "pods/log");
    await tab.shows(tab.card("Log"), "The log is withheld.", "Secret database, which you may not read");
    await tab.finish();
  });

  test("pages say when they are loading, empty or missing, and Doctor finds a new install", async (t) => {
    const empty = await newNamespace(t);
    const rules = [{ group: "*", resource: "*", verbs: read }];
    const tab = await open(t, "/doctor", { flags: ["-n", empty], token: await newAccount(empty, "owner", rules) });
    const { page } = tab;
    await tab.shows(tab.card("Checks"), `no Deployment in namespace ${empty} runs Keelson`);

    const { spec } = await admin.get(Deployment, { namespace, name: "keelson" });
    await admin.create(Deployment, { metadata: { namespace: empty, name: "keelson" }, spec: { ...spec, replicas: 0 } });
    await page.getByRole("button", { name: "Check again" }).click();
    await tab.shows(tab.card("Checks"), `${empty}/keelson is scaled to 0`);
    await tab.loseCluster(() => admin.delete(Deployment, { namespace: empty, name: "keelson" }));
    await tab.shows(tab.card("Checks"), "no Deployment in namespace");

    // Operators belong to no namespace, and other tests have some. So here their kind is not installed.
    let isHeld = true;
    tab.proxy.rule = ({ path }) => {
      if (path.endsWith("/operators")) return { status: 404 };
      return path.endsWith("/patches") ? { beforeRequest: () => until("the release", () => !isHeld) } : undefined;
    };
    await page.getByRole("link", { name: "Overview" }).click();
    await tab.shows(page.locator("main > .empty"), "Loading…");
    isHeld = false;
    await tab.shows(page.locator("main"), "Keelson manages nothing here.");
    await page.goto(`${tab.ui.url.origin}/redkey/${empty}/gone`);
    await tab.shows(page.locator("main"), "Not found.", `There is no Redkey ${empty}/gone.`);
    await page.getByRole("link", { name: "Doctor" }).click();
    await tab.finish();
  });

  test("the browser gets the token through a private file, and a tab without it sees nothing", async (t) => {
    const folder = await scratchFolder(t);
    const argument = join(folder, "argument");
    await writeFile(join(folder, "xdg-open"), `#!/bin/sh\nprintf %s "$*" > ${argument}\n`, { mode: 0o755 });
    const env = { KUBECONFIG: cluster.kubeconfig, PATH: folder + delimiter + process.env.PATH };
    const ui = await startUi(t, [keelson, "ui", "-n", namespace], { env });
    const opened = await until("the browser to be started", () => readFile(argument, "utf8"));
    expect((await stat(dirname(opened))).mode & 0o077).toBe(0);

    const page = await browser.newPage();
    t.onTestFinished(() => page.close());
    await page.goto(ui.url.origin);
    await page.getByText("This tab has no valid token.").waitFor();
    await page.goto(pathToFileURL(opened).href, { waitUntil: "commit" });
    await page.getByText(`Namespace ${namespace}`, { exact: true }).waitFor();
    ui.child.kill("SIGTERM");
    expect([await ui.exited, existsSync(opened)]).toEqual([0, false]);
  });
});

test("a page does not look current while the operator that reports its state is down", async (t) => {
  // This one has the chart's name, which the install that serves the Patch lacks.
  const { metadata, ...other } = install("keelson", "migrations", 0);
  await admin.create(Deployment, { ...other, metadata: { ...metadata, namespace, name: "other" } });
  t.onTestFinished(() => admin.delete(Deployment, { namespace, name: "other" }));
  await shop.createIdlePatch("unattended");
  const tab = await open(t, `/patch/${namespace}/unattended`);
  const scale = (count) => kubectl(["scale", "deployment/keelson-programs", `--replicas=${count}`, "-n", namespace]);
  await tab.shows(tab.card("Health"), "Ready");
  expect(await tab.page.locator(".stale").count()).toBe(0);

  await scale(0);
  try {
    await tab.shows(tab.page.locator("main"), "Keelson is not running.", "/keelson-programs has no ready pod");
    await tab.shows(tab.page.locator("main > .stale"), "Ready");
  } finally {
    await scale(1);
  }
  await tab.page.locator("main > .stale").waitFor({ state: "detached" });
});
