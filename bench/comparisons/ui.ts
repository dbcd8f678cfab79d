/** Times the overview of `keelson ui` in Chromium, beside `keelson status` for the same objects. */
import { join } from "node:path";
import type { Page } from "playwright-core";
import { type StoredObject, withMetadata } from "../../src/runtime/overlay/objects.ts";
import { deployment, patch, ref } from "../../test/support/plan/manifests.ts";
import { launchBrowser, startUi } from "../../test/support/ui/browser.ts";
import { inRepository } from "../../tools/common/paths.ts";
import { attempt } from "../../tools/common/shell.ts";
import { packages } from "../../tools/pinned-programs/catalog.ts";
import { program } from "../../tools/pinned-programs/install.ts";
import { type Environment, inParallel, namespace, withEnvironment } from "../harness/environment.ts";
import { median, report, reportGrowth, rounded, seconds } from "../harness/report.ts";
import type { Settings } from "../harness/settings.ts";

interface Times {
  readonly loadSeconds: number;
  readonly keyMs: number;
}

export async function compareWithStatus({ signal, runsTenTimesLarger }: Settings): Promise<void> {
  const small = await withEnvironment(signal, (environment) => measure(environment, 500));
  if (!runsTenTimesLarger) return;
  const large = await withEnvironment(signal, (environment) => measure(environment, 5000));
  reportGrowth("the first load", "s", small.loadSeconds, large.loadSeconds);
  reportGrowth("a key in the search", "ms", small.keyMs, large.keyMs, 2);
}

/** Every tenth object is a workload. No operator runs, so none is ready, which is the most work for the page. */
function objectAt(index: number): StoredObject {
  const one = (
    index % 10 === 0
      ? deployment(`app-${index}`, { migration: { enabled: "true", args: '["migrate"]' } })
      : patch(`app-${index}`, ref(namespace, "ConfigMap", "settings"), "data: {}")
  ) as StoredObject;
  return withMetadata(one, { namespace });
}

async function measure({ client, folder, signal, onEnd }: Environment, count: number): Promise<Times> {
  const create = (index: number): Promise<unknown> => {
    const one = objectAt(index);
    return client.create({ apiVersion: one.apiVersion, kind: one.kind }, one);
  };
  await inParallel(count, create);
  const [node, main] = [await program(packages.node24, signal), inRepository("dist/main.js")];
  const env = { KUBECONFIG: join(folder, "kubeconfig") };
  const statusSeconds = await seconds(async () => {
    const { stdout, stderr } = await attempt(node, [main, "status", "-o=json"], { env, signal });
    if (JSON.parse(stdout).length !== count) throw new Error(`keelson status went wrong: ${stderr}`);
  });

  const scenario = { onTestFinished: onEnd };
  const page = await (await launchBrowser(scenario)).newPage();
  const { url } = await startUi(scenario, [node, main, "ui", "--no-open"], { env });
  const shows = (total: number): Promise<void> =>
    page.getByText(`${total.toLocaleString("en")} objects`, { exact: true }).waitFor({ timeout: 120_000 });
  const loadSeconds = await seconds(() => Promise.all([page.goto(url.href), shows(count)]));
  const changeSeconds: number[] = [];
  for (let added = 1; added <= 5; added += 1)
    changeSeconds.push(await seconds(() => Promise.all([create(count + added), shows(count + added)])));
  const keyMs = median(await keyTimesMs(page));

  const beside = (value: number): string => `${rounded(value)} s, ${rounded(value / statusSeconds)} times`;
  report(`${rounded(count)} objects, keelson status`, `${rounded(statusSeconds)} s`);
  report("the first load", beside(loadSeconds));
  report("a new object, until it is drawn", beside(median(changeSeconds)));
  report("a key in the search, until the next frame", `${rounded(keyMs)} ms`);
  return { loadSeconds, keyMs };
}

async function keyTimesMs(page: Page): Promise<number[]> {
  await page.getByRole("searchbox").focus();
  const timesMs: number[] = [];
  for (const key of [..."app-12", ...Array<string>(6).fill("Backspace")]) {
    const pressing = async (): Promise<void> => {
      await page.keyboard.press(key);
      await page.evaluate("new Promise((done) => requestAnimationFrame(() => setTimeout(done)))");
    };
    timesMs.push(1000 * (await seconds(pressing)));
  }
  return timesMs;
}
