import { InvalidArgumentError, Option } from "commander";
import { parseMillis } from "../meta/quantity.ts";

export interface Address {
  /** Without brackets. Empty means every interface. */
  readonly host: string;
  readonly port: number;
}

export function formatAddress({ host, port }: Address): string {
  return `${host.includes(":") ? `[${host}]` : host}:${port}`;
}

export function parseListenAddress(text: string): Address {
  const [, ipv6, host, port] = /^(?:\[([\da-fA-F:.]+)\]|([\w.-]*)):(\d{1,5})$/.exec(text.trim()) ?? [];
  if (port === undefined || Number(port) > 65_535) throw new InvalidArgumentError("Expected HOST:PORT.");
  return { host: ipv6 ?? host ?? "", port: Number(port) };
}

export function parseDialAddress(text: string): Address {
  const address = parseListenAddress(text);
  if (!address.host || address.port === 0) throw new InvalidArgumentError("Expected HOST:PORT.");
  return address;
}

const UNIT_MS: Record<string, number> = { ms: 1, s: 1_000, m: 60_000, h: 3_600_000, d: 86_400_000 };
const MAX_DURATION_MS = 3_650 * 86_400_000;

/** `90s`, `1h30m` or `7d`, in milliseconds. */
export function parseDurationMs(text: string): number {
  let totalMs = 0;
  const rest = text.replace(/(\d+(?:\.\d+)?)(ms|s|m|h|d)/gy, (_, count: string, unit: string) => {
    totalMs += Number(count) * (UNIT_MS[unit] ?? 0);
    return "";
  });
  if (rest !== "" || totalMs < 1 || totalMs > MAX_DURATION_MS) {
    throw new InvalidArgumentError("Expected a duration such as 90s, 1h30m or 7d, above zero and up to ten years.");
  }
  return Math.round(totalMs);
}

/** A flag whose value is read as milliseconds. */
export function durationOption(flag: string, description: string, fallback: string): Option {
  const option = new Option(`${flag} <duration>`, description);
  return option.argParser(parseDurationMs).default(parseDurationMs(fallback), fallback);
}

/** For a flag that may be repeated, or given a comma-separated list. */
export function collectList(text: string, previous: readonly string[] = []): string[] {
  return [...previous, ...text.split(",").flatMap((item) => item.trim() || [])];
}

/** A flag parser from a function that says what is wrong with a value. */
export function checkedBy(problemWith: (text: string) => string | undefined): (text: string) => string {
  return (text) => {
    const problem = problemWith(text);
    if (problem) throw new InvalidArgumentError(`It ${problem}.`);
    return text;
  };
}

export function parseCount(text: string): number {
  if (/^\d{1,9}$/.test(text)) return Number(text);
  throw new InvalidArgumentError("Expected a whole number, zero or more.");
}

/** `8Gi`, `500M` or a number, in bytes. */
export function parseSize(text: string): number {
  const bytes = Number(parseMillis(text) / 1_000n);
  if (bytes > 0) return bytes;
  throw new InvalidArgumentError("Expected a size such as 8Gi.");
}

export function parseCallRate(text: string): number {
  if (!/^[1-9]\d{0,5}$/.test(text)) throw new InvalidArgumentError("Expected a whole number from 1 to 999999.");
  return Number(text);
}
