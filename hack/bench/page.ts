// Times the web page in a real browser. The scripts that run there are text, since this code has no DOM types.

import type { Browser, Page } from "playwright-core";
import type { Figures } from "./results.ts";

export interface Sizes {
  readonly clusters: number;
  readonly workloads: number;
}

const WAIT_MS = 120_000;
const FRAMES = 240;
/** About 3,600 pixels a second, which is a brisk turn of the wheel. */
const PIXELS_A_FRAME = 60;

const hasRows = (count: number): string => `document.querySelector('table[aria-rowcount="${count + 1}"] tbody a')`;

/** The seconds from the start of the tab's navigation to the first frame after `isUsable`. */
async function secondsUntil(page: Page, isUsable: string): Promise<number> {
  const ms = await page.evaluate<number>(`(async () => {
    const frame = () => new Promise(requestAnimationFrame);
    while (!(${isUsable})) {
      if (performance.now() > ${WAIT_MS}) throw new Error("the page shows only: " + document.body.innerText);
      await frame();
    }
    await frame();
    return performance.now();
  })()`);
  return ms / 1_000;
}

/** Scrolls the screen's table down and to the right, and gives the times between frames, in order of length. */
async function frameTimesMs(page: Page): Promise<number[]> {
  const times = await page.evaluate<number[]>(`(async () => {
    const table = document.querySelector(".table-frame");
    const times = [];
    for (let before = await new Promise(requestAnimationFrame); times.length < ${FRAMES}; ) {
      table.scrollBy(${PIXELS_A_FRAME}, ${PIXELS_A_FRAME});
      const now = await new Promise(requestAnimationFrame);
      times.push(now - before);
      before = now;
    }
    return times;
  })()`);
  return times.sort((a, b) => a - b);
}

/** `link` is the one that `towline ui` has just printed. */
export async function measurePage(browser: Browser, link: string, { clusters, workloads }: Sizes): Promise<Figures> {
  const page = await browser.newPage({ viewport: { width: 1440, height: 900 } });
  const countsWorkloads = `document.querySelector('.stat[href="/workloads"] .stat-figure')?.textContent.replace(/\\D/g, "") === "${workloads}"`;
  const showsClusters = `document.querySelectorAll(".tile").length === ${clusters}`;
  const showsFleet = `${showsClusters} && ${countsWorkloads}`;
  const open = async (url: string, isUsable: string): Promise<number> => {
    await page.goto(url, { waitUntil: "commit" });
    return secondsUntil(page, isUsable);
  };
  const figures: Record<string, number> = { firstClustersS: await open(link, showsClusters) };
  figures.firstS = await secondsUntil(page, showsFleet);
  const { origin } = new URL(link);
  figures.overviewS = await open(origin, showsFleet);
  for (const [screen, rows] of Object.entries({ clusters, workloads })) {
    figures[`${screen}S`] = await open(`${origin}/${screen}`, hasRows(rows));
    const times = await frameTimesMs(page);
    figures[`${screen}FrameMs`] = times[FRAMES / 2] ?? Number.NaN;
    figures[`${screen}SlowFrameMs`] = times[FRAMES * 0.95] ?? Number.NaN;
  }
  await page.close();
  return figures;
}
