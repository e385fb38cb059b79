import { once } from "node:events";
import { connect } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import type { Address } from "../../kube/program/flags.ts";
import { explain } from "../bootstrap/progress.mjs";
import { type FleetProcess, logTail } from "./process.ts";

export interface WaitOptions {
  /** The wait fails as soon as one of these ends, and any failure shows their logs. */
  readonly needs?: readonly FleetProcess[];
  readonly timeoutMs?: number;
  readonly signal?: AbortSignal;
}

const POLL_MS = 100;

/** Polls until `probe` gives something truthy, and returns that. A probe that rejects is tried again. */
export async function waitFor<T>(
  what: string,
  probe: () => Promise<T | false | undefined>,
  { needs = [], timeoutMs = 120_000, signal }: WaitOptions = {},
): Promise<T> {
  const deadline = Date.now() + timeoutMs;
  for (;;) {
    signal?.throwIfAborted();
    for (const process of needs) process.assertRunning();
    let reason = "";
    try {
      const value = await probe();
      if (value) return value;
    } catch (error) {
      reason = `: ${explain(error)}`;
    }
    if (Date.now() > deadline) {
      const logs = needs.map(({ logFile }) => logTail(logFile));
      throw new Error([`waited ${timeoutMs / 1000} s for ${what}${reason}`, ...logs].join("\n"));
    }
    await sleep(POLL_MS);
  }
}

/** A probe that passes once `url` answers 200. */
export async function answersOk(url: string): Promise<true> {
  const response = await fetch(url, { signal: AbortSignal.timeout(5000) });
  const body = await response.text();
  if (!response.ok) throw new Error(`HTTP ${response.status} ${body.trim().slice(0, 200)}`);
  return true;
}

/** A probe that passes once the port takes a connection. The kernel answers, so it does not wait for a busy process. */
export async function listens({ host, port }: Address, signal?: AbortSignal): Promise<true> {
  const socket = connect(port, host);
  await once(socket, "connect", { signal }).finally(() => socket.destroy());
  return true;
}
