// How the API's values read to people: colours, words and trees. Whoever lays out a line makes it `printable`.

import { styleText } from "node:util";
import { describe } from "../../kube/meta/objects.ts";
import { printable } from "../../kube/program/terminal.ts";
import { duration } from "../duration.ts";
import { describeLeaving } from "../findings.ts";
import { Health, type Leaving, type ObjectRef, type Replicas } from "../index.ts";

const STYLES = ["bold", "dim", "red", "green", "yellow", "cyan", "magenta", "blue"] as const;
type StyleName = (typeof STYLES)[number];

/** Paints text that is printable already: `printable` would destroy the colours. */
export type Style = Readonly<Record<StyleName, (text: string) => string>>;

function styleOf(paint: (name: StyleName, text: string) => string): Style {
  return Object.fromEntries(STYLES.map((name) => [name, (text: string) => paint(name, text)])) as Style;
}

export const PLAIN = styleOf((_name, text) => text);
export const COLOURED = styleOf((name, text) => styleText(name, text, { validateStream: false }));

/** Whether a person reads this stream, on something that obeys escape sequences. */
export function isTerminal(stream: { isTTY?: boolean }, env: NodeJS.ProcessEnv = process.env): boolean {
  return Boolean(stream.isTTY) && env.TERM !== "dumb";
}

/** Colour on a terminal, unless NO_COLOR is set. */
export function styleFor(stream: { isTTY?: boolean } = process.stdout, env: NodeJS.ProcessEnv = process.env): Style {
  return isTerminal(stream, env) && !env.NO_COLOR ? COLOURED : PLAIN;
}

export function ageOf(time: Date | undefined, nowMs: number): string {
  return time ? duration((nowMs - time.getTime()) / 1000) : "";
}

/** `Deployment shop/web` */
export function titleOf(ref: ObjectRef | undefined): string {
  return ref ? describe(ref) : "";
}

export function healthOf(health: Health): string {
  if (health === Health.HEALTH_HEALTHY) return "Healthy";
  if (health === Health.HEALTH_PROGRESSING) return "Progressing";
  return health === Health.HEALTH_UNHEALTHY ? "Unhealthy" : "Unknown";
}

export function readyOf(replicas: Replicas | undefined): string {
  return replicas ? `${replicas.ready}/${replicas.desired}` : "";
}

export function counted(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? "" : "s"}`;
}

/** `east  held until towline confirm: …` */
export const leavingLine = (leaving: Leaving): string => `${leaving.cluster}  ${describeLeaving(leaving)}`;

interface Phased {
  readonly phase: string;
  readonly expired?: boolean | undefined;
}

/** Whether a rollout has stopped short, and stays so until someone acts. */
export function hasFailed(rollout: Phased | undefined): boolean {
  return rollout?.phase === "RolledBack" || (rollout?.phase === "Paused" && Boolean(rollout.expired));
}

export function paintPhase(rollout: Phased, style: Style): string {
  const paint = rollout.phase === "Complete" ? style.green : hasFailed(rollout) ? style.red : style.yellow;
  return paint(printable(rollout.phase));
}

export const joined = (...parts: readonly (string | undefined)[]): string => parts.filter(Boolean).join("  ");

export interface TreeNode {
  readonly text: string;
  readonly children?: readonly TreeNode[];
}

export function drawn(nodes: readonly TreeNode[]): string[] {
  return nodes.flatMap(({ text, children = [] }, at) => {
    const [branch, stem] = at === nodes.length - 1 ? ["└─ ", "   "] : ["├─ ", "│  "];
    return [branch + text, ...drawn(children).map((line) => stem + line)];
  });
}
