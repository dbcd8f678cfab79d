/** One browser tab on its own `keelson ui`, whose connection to the API server a test can cut. */
import assert from "node:assert/strict";
import type { Browser, Locator, Page } from "playwright-core";
import { until } from "../../../tools/common/wait.ts";
import { adminToken, type Scenario, writeKubeconfig } from "../cluster/cluster.ts";
import type { FaultProxy } from "../cluster/fault-proxy.ts";
import { newProxy } from "../runtime/runtime.ts";
import { type RunningUi, startUi, type UiOptions } from "./browser.ts";
import { secretValues } from "./shop.ts";

export interface TabOptions extends UiOptions {
  readonly browser: Browser;
  /** `keelson ui` and its flags. */
  readonly command: readonly string[];
  /** By default, that of the address which the command prints. */
  readonly path?: string;
  /** By default, the administrator's. */
  readonly token?: string;
}

const timeoutMs = 90_000;

export class Tab {
  readonly page: Page;
  readonly ui: RunningUi;
  readonly proxy: FaultProxy;
  readonly #answers: Promise<string>[] = [];
  readonly #faults: string[] = [];

  private constructor(page: Page, ui: RunningUi, proxy: FaultProxy) {
    this.page = page;
    this.ui = ui;
    this.proxy = proxy;
    page.on("requestfinished", (request) => {
      if (!request.url().includes("/api/")) return;
      const answer = request.response().then((response) => response?.text() ?? "");
      // The browser forgets the body of an answer when the page is loaded again.
      this.#answers.push(answer.catch(() => ""));
    });
    page.on("request", (request) => {
      if (new URL(request.url()).origin !== ui.url.origin) this.#faults.push(`it asked for ${request.url()}`);
    });
    page.on("pageerror", ({ message }) => this.#faults.push(message));
    page.on("console", (line) => {
      // A breach of the content security policy is logged as an error.
      if (line.type() === "error" && !line.text().startsWith("Failed to load")) this.#faults.push(line.text());
    });
  }

  static async open(scenario: Scenario, { browser, command, path, token, input }: TabOptions): Promise<Tab> {
    const proxy = await newProxy(scenario);
    const kubeconfig = await writeKubeconfig(scenario, proxy.access, { token: token ?? (await adminToken()) });
    const [ui, context] = await Promise.all([
      startUi(scenario, [...command, "--no-open"], { env: { KUBECONFIG: kubeconfig }, input }),
      browser.newContext({ permissions: ["clipboard-read", "clipboard-write"] }),
    ]);
    scenario.onTestFinished(() => context.close());
    context.setDefaultTimeout(timeoutMs);
    const tab = new Tab(await context.newPage(), ui, proxy);
    await tab.page.goto(path === undefined ? ui.url.href : ui.url.origin + path + ui.url.hash);
    await tab.page.locator("h1").waitFor();
    return tab;
  }

  card(title: string): Locator {
    return this.page.getByRole("region", { name: title, exact: true });
  }

  /** Waits until `part` has all of these texts at once. Runs of white space count as one space. */
  async shows(part: Locator, ...texts: readonly (string | RegExp)[]): Promise<void> {
    const hasAll = async (): Promise<boolean> => {
      const shown = (await part.filter({ visible: true }).allTextContents()).join(" ").replace(/\s+/g, " ");
      if (texts.every((text) => (typeof text === "string" ? shown.includes(text) : text.test(shown)))) return true;
      throw new Error(`it has "${shown || (await this.page.locator("main").innerText())}"`);
    };
    await until(`${part} to have ${texts.join(" and ")}`, hasAll, { timeoutMs });
  }

  async untilCurrent(): Promise<void> {
    await this.shows(this.page.locator(".heading .freshness"), /^(Live|Checked)/);
  }

  /** Cuts the connection to the API server, checks that the page says so, calls `meanwhile` and mends the connection. */
  async loseCluster(meanwhile: () => Promise<unknown>): Promise<void> {
    await this.untilCurrent();
    this.proxy.rule = () => ({ beforeRequest: () => this.proxy.reset() });
    this.proxy.reset();
    await this.#untilStale("No connection to the API server.");
    await meanwhile();
    this.proxy.rule = () => undefined;
    await this.untilCurrent();
  }

  /** The checks that every page must pass. The last of them ends the keelson process. */
  async finish(): Promise<void> {
    const { page } = this;
    await this.untilCurrent();
    await this.#checkNarrowAndDark();
    const [address, title] = [page.url(), await page.locator("h1").innerText()];
    assert.doesNotMatch(address, /token/);
    await Promise.all(this.#answers);
    await page.reload();
    await this.untilCurrent();
    assert.deepEqual([page.url(), await page.locator("h1").innerText()], [address, title]);
    assert.equal(await page.locator("main :is(img, script, iframe)").count(), 0, "text has become markup");

    this.ui.child.kill("SIGINT");
    assert.equal(await this.ui.exited, 0);
    await this.#untilStale("No connection to keelson ui.");

    const sent = (await Promise.all(this.#answers)).join("\n");
    assert.match(sent, /"content":/);
    for (const value of Object.values(secretValues))
      for (const form of [value, btoa(value).replace(/=+$/, "")]) assert(!sent.includes(form), `${form} was sent`);
    const writes = this.proxy.seen.filter(({ isWrite, query }) => isWrite && !query.has("dryRun"));
    assert.deepEqual([...this.#faults, ...writes.map(({ method, path }) => `it sent ${method} ${path}`)], []);
  }

  async #untilStale(warning: string): Promise<void> {
    await this.shows(this.page.getByRole("alert"), warning, "What is shown was read");
    await this.page.locator("main > .stale").waitFor();
    await this.shows(this.page.locator(".heading .freshness"), "Disconnected");
  }

  async #checkNarrowAndDark(): Promise<void> {
    const { page } = this;
    const background = (): Promise<string> =>
      page.evaluate("getComputedStyle(document.documentElement).backgroundColor");
    assert.match(await background(), /^rgb\(2\d\d, 2\d\d, 2\d\d\)$/);
    await page.emulateMedia({ colorScheme: "dark" });
    assert.match(await background(), /^rgb\(\d\d?, \d\d?, \d\d?\)$/);
    await page.setViewportSize({ width: 360, height: 700 });
    // A card hides what overflows it, so the window's own width would not show that.
    const overflowing = `[document.documentElement, ...document.querySelectorAll(".card")]
      .filter((one) => one.scrollWidth > one.clientWidth).map((one) => one.ariaLabel)`;
    assert.deepEqual(await page.evaluate(overflowing), []);
  }
}
