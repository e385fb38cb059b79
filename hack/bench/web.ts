import { launchChromium } from "../browser.ts";
import { bundleFile } from "../build/bundles.ts";
import { bundleWebPage } from "../build/web.ts";
import { ROOT } from "../checkout.mjs";
import type { FleetProcess } from "../fleet/process.ts";
import { deployment, deploymentsIn, FIRST_IMAGE, inParallel, numbered, policiesIn, policy } from "./load.ts";
import { peakMiB, untilQuiet } from "./meters.ts";
import { measurePage } from "./page.ts";
import type { Run } from "./results.ts";
import { type Bench, type Rig, type Settings, withRig } from "./rig.ts";
import { startSwarm } from "./swarm/swarm.ts";

/** The web page of a large fleet: a real hub with simulated agents, `towline ui`, and Chromium. */

const NAMESPACE = "default";
/** This many workloads run in every cluster, and each of the others in two. */
const EVERYWHERE = 2;
const WORKLOADS_A_POLICY = 10;

const workloadsOf = ({ workloads = 5_000 }: Settings): number => workloads;

async function fill(rig: Rig): Promise<void> {
  const { agents, display, hubApi } = rig;
  const swarm = await startSwarm(rig);
  await swarm.until("enrolling", agents, ({ connected }) => connected);

  const names = numbered("web", workloadsOf(rig));
  const [wide, narrow] = [names.slice(0, EVERYWHERE), names.slice(EVERYWHERE)];
  const policies = numbered("pair", Math.ceil(narrow.length / WORKLOADS_A_POLICY)).map((name, at) => {
    const pair = new Set([`sim-${(2 * at) % agents}`, `sim-${(2 * at + 1) % agents}`]);
    return policy(name, [...pair], narrow.slice(at * WORKLOADS_A_POLICY, (at + 1) * WORKLOADS_A_POLICY));
  });
  policies.push(policy("everywhere", undefined, wide));
  display.step("creating policies and workloads");
  await inParallel(policies, (each) => hubApi.create(policiesIn(NAMESPACE), each));
  await inParallel(names, (name) => hubApi.create(deploymentsIn(NAMESPACE), deployment(name)));
  const copies = wide.length * agents + narrow.length * Math.min(2, agents);
  await swarm.until("delivering", copies, ({ images }) => images[FIRST_IMAGE]?.count ?? 0);
  display.step("waiting for status");
  await untilQuiet(hubApi);
}

async function startUi({ distDir, fleet: { plane } }: Rig): Promise<{ ui: FleetProcess; link: string }> {
  const flags = ["--no-open", "--port", "0", "--kubeconfig", plane.hub.kubeconfig];
  const command = [plane.programs.node, bundleFile(distDir, "towline"), "ui", ...flags] as const;
  const ui = await plane.supervisor.define({ name: "ui", command }).start();
  const link = await plane.supervisor.waitFor("the page's link", [ui], async () => /^http\S+/.exec(ui.log())?.[0]);
  return { ui, link };
}

async function measure(rig: Rig): Promise<Run> {
  await fill(rig);
  rig.display.step("opening the page");
  const browser = await launchChromium();
  try {
    const { ui, link } = await startUi(rig);
    const figures = await measurePage(browser, link, { clusters: rig.agents, workloads: workloadsOf(rig) });
    return { figures: { ...figures, uiMiB: peakMiB(ui) }, writes: {} };
  } finally {
    await browser.close();
  }
}

export const web = {
  title: (settings: Settings): string => `${settings.agents} simulated clusters, ${workloadsOf(settings)} workloads`,
  async run(bench: Bench): Promise<Run> {
    // A missing browser is better known before the fleet is filled.
    await (await launchChromium()).close();
    await bundleWebPage(ROOT, bench.distDir);
    return withRig(bench, "fleet", 0, measure);
  },
};
