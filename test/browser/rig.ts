import { type ChildProcess, spawn } from "node:child_process";
import { mkdirSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { Browser, BrowserContext, Page } from "playwright-core";
import { afterAll, beforeAll, expect, onTestFinished } from "vitest";
import { outputOf } from "../../hack/bootstrap/child.mjs";
import { launchChromium } from "../../hack/browser.ts";
import { bundleFile } from "../../hack/build/bundles.ts";
import { DIST_DIR } from "../../hack/checkout.mjs";
import { Api } from "../../hack/fleet/api.ts";
import type { LocalCluster } from "../../hack/fleet/cluster.ts";
import { FleetDirectory } from "../../hack/fleet/directory.ts";
import { type Fleet, startFleet } from "../../hack/fleet/fleet.ts";
import { readKubeconfig } from "../../hack/fleet/kubeconfig.ts";
import { apply, type Manifest, object } from "../../hack/fleet/showcase/objects.ts";
import { fillShowcase, SHOWCASE_MEMBERS, TENANT_USER } from "../../hack/fleet/showcase/showcase.ts";
import { Server } from "../support/server.ts";
import { accessibilityProblems, THEMES, WIDTHS, watchForProblems } from "./checks.ts";

/** The directory of a showcase that runs already. It spares the start, for whoever works on a test. */
const RUNNING_FLEET = process.env.TOWLINE_SHOWCASE;
/** Where `check` saves a picture of each screen, in each theme and width. */
const SCREENSHOTS = process.env.TOWLINE_SCREENSHOTS;
const WAIT_MS = 30_000;

/** One `towline ui`. `link` is the first line that it printed, and has not been used. */
export interface Ui {
  readonly child: ChildProcess;
  readonly link: string;
  readonly origin: string;
  readonly output: { stdout: string; stderr: string };
}

export interface OpenOptions {
  /** The hub's admin, who is the default; the user with `edit` in `shop`; or the path of a kubeconfig. */
  readonly as?: "admin" | "tenant" | (string & {});
  /** Console errors that the test provokes on purpose. Any other fails it. */
  readonly allow?: readonly RegExp[];
}

/** A showcase fleet and a browser, for the test file that constructs this. */
export class Web {
  readonly dir = mkdtempSync(join(tmpdir(), "towline-web-"));
  readonly directory = new FleetDirectory(RUNNING_FLEET ?? join(this.dir, "fleet"));
  /** The fleet's processes. Undefined under TOWLINE_SHOWCASE. */
  fleet: Fleet | undefined;
  browser!: Browser;
  hub!: Server;
  readonly #children: ChildProcess[] = [];
  readonly #sessions = new Map<string, Promise<BrowserContext>>();

  constructor() {
    beforeAll(async () => {
      this.browser = await launchChromium();
      if (!RUNNING_FLEET) {
        const size = { members: SHOWCASE_MEMBERS, memberControllers: "all" } as const;
        this.fleet = await startFleet({ dir: this.directory.path, fsync: false, ...size });
        await fillShowcase(this.fleet);
      }
      this.hub = this.cluster("hub");
    });
    afterAll(async () => {
      for (const child of this.#children) child.kill("SIGKILL");
      await this.browser?.close();
      await this.fleet?.stop();
      rmSync(this.dir, { recursive: true, force: true });
    });
  }

  /** The API server of `hub`, or of `member1` to `member3`. */
  cluster(name: string): Server {
    const kubeconfig = this.directory.kubeconfig(name);
    const flags = ["--kubeconfig", kubeconfig, "--cache-dir", join(this.dir, "kubectl")];
    const kubectl = (args: readonly string[], input?: string) => outputOf("kubectl", [...flags, ...args], { input });
    return new Server({ name, kubeconfig, api: new Api(readKubeconfig(kubeconfig)), kubectl } as LocalCluster);
  }

  apply(...objects: Manifest[]): Promise<void> {
    return apply(this.hub.cluster, objects);
  }

  /** Makes a namespace on the hub. It is deleted, with its copies, when the test ends. */
  async namespace(prefix: string): Promise<string> {
    const name = `${prefix}-${Date.now().toString(36)}`;
    const namespace = object("v1", "Namespace", name);
    await this.hub.create({ ...namespace, metadata: { name, annotations: { "towline.dev/retain": "false" } } });
    onTestFinished(() => this.hub.delete("Namespace", name));
    return name;
  }

  /** Runs the `towline` command as the hub's admin. */
  towline(...args: string[]): Promise<string> {
    const flags = ["--kubeconfig", this.directory.kubeconfig("hub")];
    return outputOf(process.execPath, [bundleFile(DIST_DIR, "towline"), ...args, ...flags]);
  }

  /** Starts a `towline ui` of the test's own, on a free port. */
  async serve(kubeconfig = this.directory.kubeconfig("hub"), flags = ["--port", "0"]): Promise<Ui> {
    const args = [bundleFile(DIST_DIR, "towline"), "ui", "--no-open", "--kubeconfig", kubeconfig, ...flags];
    const child = spawn(process.execPath, args);
    this.#children.push(child);
    const output = { stdout: "", stderr: "" };
    for (const stream of ["stdout", "stderr"] as const) {
      child[stream].setEncoding("utf8").on("data", (text) => {
        output[stream] += text;
      });
    }
    await expect.poll(() => output.stdout.includes("\n") || child.exitCode !== null).toBe(true);
    const link = /^http\S+/.exec(output.stdout)?.[0];
    if (!link) throw new Error(`towline ui printed no address: ${output.stdout}${output.stderr}`);
    return { child, link, origin: new URL(link).origin, output };
  }

  /** Opens a path in a new tab, which closes with the test. A console error or a foreign request fails the test. */
  async open(path: string, { as = "admin", allow = [] }: OpenOptions = {}): Promise<Page> {
    const session = this.#sessions.get(as) ?? this.#signIn(as);
    this.#sessions.set(as, session);
    const page = await (await session).newPage();
    const problems = watchForProblems(page);
    onTestFinished(async ({ task }) => {
      if (task.result?.state === "fail") console.error(page.url(), await page.locator("body").ariaSnapshot());
      const unexpected = problems.filter((problem) => !allow.some((pattern) => pattern.test(problem)));
      await page.close();
      expect(unexpected).toEqual([]);
    });
    await page.goto(path);
    return page;
  }

  /** Checks what the tab shows now for accessibility in both themes, and that it fits a narrow window. */
  async check(page: Page, name: string): Promise<void> {
    for (const colorScheme of THEMES) {
      await page.emulateMedia({ colorScheme });
      expect(await accessibilityProblems(page), `${name} in ${colorScheme}`).toEqual([]);
      for (const width of SCREENSHOTS ? WIDTHS : []) {
        mkdirSync(SCREENSHOTS as string, { recursive: true });
        await page.setViewportSize({ width, height: 900 });
        await page.screenshot({ path: `${SCREENSHOTS}/${name}-${colorScheme}-${width}.png`, caret: "initial" });
      }
    }
    await page.setViewportSize({ width: WIDTHS[0], height: 900 });
    const overflow = () => page.evaluate("document.documentElement.scrollWidth - window.innerWidth");
    await expect.poll(overflow, { message: `${name} to fit a narrow window` }).toBeLessThanOrEqual(0);
    await page.setViewportSize({ width: WIDTHS[1], height: 900 });
    await page.emulateMedia({ colorScheme: "light" });
  }

  async #signIn(user: string): Promise<BrowserContext> {
    const name = { admin: "hub", tenant: TENANT_USER }[user];
    const { link, origin } = await this.serve(name ? this.directory.kubeconfig(name) : user);
    const context = await this.browser.newContext({
      baseURL: origin,
      viewport: { width: WIDTHS[1], height: 900 },
      reducedMotion: "reduce",
      permissions: ["clipboard-read", "clipboard-write"],
    });
    context.setDefaultTimeout(WAIT_MS);
    const page = await context.newPage();
    await page.goto(link);
    await page.getByRole("navigation").first().waitFor();
    await page.close();
    return context;
  }
}
