// How the API's values read to people. Nothing here is made printable: that is for whoever lays it out.

import { keyOf } from "../../kube/meta/objects.ts";
import { Health, type Leaving, type ObjectRef, type Replicas } from "../index.ts";

const UNITS = [
  ["d", 86_400],
  ["h", 3_600],
  ["m", 60],
] as const;

/** In the largest unit that fits twice: `119s`, `2m`, `47h`, `2d`. */
export function duration(seconds: number): string {
  const [unit, size] = UNITS.find(([, each]) => seconds >= 2 * each) ?? ["s", 1];
  return `${Math.floor(Math.max(seconds, 0) / size)}${unit}`;
}

export function ageOf(time: Date | undefined, nowMs: number): string {
  return time ? duration((nowMs - time.getTime()) / 1000) : "";
}

/** `Deployment shop/web` */
export function titleOf(ref: ObjectRef | undefined): string {
  return ref ? `${ref.kind} ${keyOf(ref)}` : "";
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
export function leavingLine({ cluster, message, held, waitsUntil }: Leaving): string {
  const state = held ? "held until someone runs towline confirm" : waitsUntil ? `leaves once ${waitsUntil}` : "leaving";
  return `${cluster}  ${state}: ${message}`;
}
