// What `towline doctor` and `towline-agent --check` have in common: a finding, how it is printed, and the rules for
// clocks and certificates.

import type { CertificateLife } from "../telemetry/certificate-expiry.ts";
import { printable } from "./terminal.ts";

/** Only `failed` changes the exit code. */
export type Level = "ok" | "warning" | "failed";

export interface Finding {
  readonly check: string;
  readonly level: Level;
  /** A fixed word, which scripts may read: never reword one. */
  readonly reason: string;
  readonly message: string;
  /** Present unless the level is `ok`. */
  readonly remedy?: string;
  /** The clusters or Works that it is about, each with its particulars. */
  readonly subjects?: readonly string[];
}

export function passed(check: string, message: string): Finding {
  return { check, level: "ok", reason: "Passed", message };
}

/** The findings, or else one that says that all is well. */
export function orPassed(findings: readonly Finding[], check: string, message: string): Finding[] {
  return findings.length > 0 ? [...findings] : [passed(check, message)];
}

const MAX_SUBJECTS_SHOWN = 10;

export function findingLines(findings: readonly Finding[]): string[] {
  const width = Math.max(...findings.map(({ check }) => check.length));
  return findings.flatMap(({ check, level, message, remedy, subjects = [] }) => {
    const head = `${(level === "failed" ? "FAILED" : level).padEnd(7)}  ${check.padEnd(width)}  `;
    const hidden = subjects.length - MAX_SUBJECTS_SHOWN;
    const below = [
      ...subjects.slice(0, MAX_SUBJECTS_SHOWN).map((subject) => `- ${subject}`),
      ...(hidden > 0 ? [`- and ${hidden} more`] : []),
      ...(remedy ? [`Remedy: ${remedy}`] : []),
    ];
    return [head + message, ...below.map((line) => " ".repeat(head.length) + line)].map(printable);
  });
}

/** Throws if any has failed. */
export function requirePassed(findings: readonly Finding[]): void {
  const checks = new Set(findings.filter(({ level }) => level === "failed").map(({ check }) => check));
  if (checks.size > 0) throw new Error(`failed: ${[...checks].join(", ")}`);
}

/** By at least how much a clock is ahead, given that it was read between two readings of ours. */
export function provenSkewSeconds(theirs: Date | undefined, askedMs: number, answeredMs: number): number {
  const ms = theirs?.getTime() ?? askedMs;
  return (ms - Math.min(Math.max(ms, askedMs), answeredMs)) / 1_000;
}

/** Certificates are dated back by five minutes, so a clock that lags by more refuses new ones. */
const SKEW_SECONDS = { warning: 30, failed: 300 };

export function levelOfSkew(seconds: number): Level {
  const size = Math.abs(seconds);
  return size >= SKEW_SECONDS.failed ? "failed" : size >= SKEW_SECONDS.warning ? "warning" : "ok";
}

export function describeSkew(seconds: number): string {
  return `${Math.round(Math.abs(seconds))} s ${seconds > 0 ? "ahead of" : "behind"} the hub's`;
}

const DAY_MS = 86_400_000;
/** Replacing a CA takes every agent, and some may be away for weeks. */
const AUTHORITY_LEFT_MS = { warning: 180 * DAY_MS, failed: 30 * DAY_MS };

/** Any certificate but a CA's is renewed at half its life. In its last quarter, that has been failing for long. */
export function levelOfCertificate({ notBefore, notAfter, authority }: CertificateLife, nowMs: number): Level {
  const leftMs = Number(notAfter) - nowMs;
  if (!authority) return leftMs > (Number(notAfter) - Number(notBefore)) / 4 ? "ok" : "failed";
  return leftMs > AUTHORITY_LEFT_MS.warning ? "ok" : leftMs > AUTHORITY_LEFT_MS.failed ? "warning" : "failed";
}

export function describeExpiry({ notAfter }: CertificateLife, nowMs: number): string {
  return `${Number(notAfter) > nowMs ? "expires" : "expired"} at ${notAfter?.toISOString().replace(/\.\d+/, "")}`;
}
