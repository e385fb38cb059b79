import { formatNumber, type Report } from "./results.ts";
import { type Finding, findingsOf } from "./table.ts";

const WIDTH = 680;
const LINE = 22;
const BAR_X = 270;
/** Every bar is scaled so that its target lies here. */
const TARGET_WIDTH = 240;
const LONGEST = 1.25;

/** The chart has its own background, since a page's theme need not be the one that the browser prefers. */
const STYLE = [
  "svg{font:13px system-ui,sans-serif}text{fill:#1f2328}.page{fill:#fff}.head{font-weight:600}",
  ".met{fill:#0969da}.missed{fill:#bc4c00}line{stroke:#59636e;stroke-dasharray:3 2}",
  "@media(prefers-color-scheme:dark){text{fill:#e6edf3}.page{fill:#0d1117}",
  ".met{fill:#4493f8}.missed{fill:#f0883e}line{stroke:#9198a1}}",
].join("");

function text(x: number, y: number, content: string, attributes = ""): string {
  const escaped = content.replaceAll("&", "&amp;").replaceAll("<", "&lt;");
  return `<text x="${x}" y="${y}"${attributes}>${escaped}</text>`;
}

function bar({ label, value, target = value, verdict }: Finding, y: number): string {
  const width = Math.max(1, Math.round(Math.min(value / target, LONGEST) * TARGET_WIDTH));
  const [style, targetX] = [verdict === "MISSED" ? "missed" : "met", BAR_X + TARGET_WIDTH];
  return [
    text(BAR_X - 10, y, label, ' text-anchor="end"'),
    `<rect class="${style}" x="${BAR_X}" y="${y - 11}" width="${width}" height="13" rx="2"/>`,
    `<line x1="${targetX}" x2="${targetX}" y1="${y - 15}" y2="${y - 15 + LINE}"/>`,
    text(WIDTH - 12, y, `${formatNumber(value)} / ${formatNumber(target)}`, ' text-anchor="end"'),
  ].join("");
}

/** The main figures, each as a share of its target. */
export function drawChart({ results }: Report): string {
  let y = LINE;
  const parts = [
    text(BAR_X + TARGET_WIDTH, y, "target", ' text-anchor="middle"'),
    text(WIDTH - 12, y, "measured / target", ' text-anchor="end"'),
  ];
  for (const result of results) {
    parts.push(text(12, y, `${result.scenario}: ${result.title}`, ' class="head"'));
    for (const finding of findingsOf(result).filter(({ charted }) => charted)) {
      y += LINE;
      parts.push(bar(finding, y));
    }
    y += LINE * 1.5;
  }
  const height = y - LINE / 2;
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" width="${WIDTH}" height="${height}" viewBox="0 0 ${WIDTH} ${height}" role="img">`,
    "<title>Benchmark results against their targets. Shorter is better.</title>",
    `<style>${STYLE}</style>`,
    '<rect class="page" width="100%" height="100%" rx="6"/>',
    ...parts,
    "</svg>\n",
  ].join("\n");
}
