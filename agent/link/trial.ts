// Finds out whether the hub would take an agent with these settings, without spending its token, writing its
// credentials or opening a stream. So it is safe beside a running agent: a standby does it, and so does `--check`.

import { hash } from "node:crypto";
import { status } from "@grpc/grpc-js";
import { causeOf, messageOf } from "../../kube/meta/errors.ts";
import { backoffMs, pause } from "../../kube/meta/timing.ts";
import { dial, HubError, type Tls } from "../../kube/program/dial.ts";
import { provenSkewSeconds } from "../../kube/program/findings.ts";
import { formatAddress } from "../../kube/program/flags.ts";
import type { Logger } from "../../kube/telemetry/log.ts";
import { EnrolmentServiceClient } from "../../proto/towline/v1/enrolment.ts";
import { PROBATION_RETRY } from "../timings.ts";
import { parseCredentials, type StoredCredentials, whyUnusable } from "./credentials.ts";
import { callOnce, type EnrolmentOptions, publicKeyOf, vouchedFor } from "./enrolment.ts";

type Settings = Pick<EnrolmentOptions, "hub" | "caFingerprint" | "cluster" | "memberId" | "readToken">;

export type Obstacle = "Unreachable" | "WrongAuthority" | "NoToken" | "TokenRefused" | "CertificateRefused";

export type Trial =
  | { readonly obstacle: Obstacle; readonly message: string }
  | {
      readonly obstacle?: undefined;
      readonly credential: "certificate" | "token";
      /** Absent where the hub has proved who it is, but is too old to judge the credential. */
      readonly hub?: { readonly version: string; readonly ourSkewSeconds: number };
    };

const REFUSALS = [
  status.UNAUTHENTICATED,
  status.PERMISSION_DENIED,
  status.INVALID_ARGUMENT,
  status.ALREADY_EXISTS,
  status.FAILED_PRECONDITION,
];

function unreachable({ hub }: Settings, error: unknown): Trial {
  return { obstacle: "Unreachable", message: `cannot reach the hub at ${formatAddress(hub)}: ${messageOf(error)}` };
}

/** Offers the token if there is one, and otherwise the certificate in `tls`. */
async function offer(
  settings: Settings,
  tls: Tls,
  { token = "", pendingKey }: { token?: string; pendingKey?: string | undefined },
  signal: AbortSignal,
): Promise<Trial> {
  const { hub, cluster, memberId } = settings;
  const credential = token ? "token" : "certificate";
  const publicKey = pendingKey ? publicKeyOf(pendingKey) : Buffer.alloc(0);
  const enrolment = { token, cluster, memberId, publicKey, profile: undefined };
  const askedMs = Date.now();
  try {
    const client = dial(EnrolmentServiceClient, hub, tls);
    const { version, time } = await callOnce(client, client.check, { enrolment }, signal);
    return { credential, hub: { version, ourSkewSeconds: -provenSkewSeconds(time, askedMs, Date.now()) } };
  } catch (error) {
    const code = causeOf(error, HubError)?.code ?? status.UNKNOWN;
    if (code === status.UNIMPLEMENTED) return { credential };
    if (!REFUSALS.includes(code)) return unreachable(settings, error);
    const message = `the hub refuses the ${credential}: ${messageOf(error)}`;
    return { obstacle: token ? "TokenRefused" : "CertificateRefused", message };
  }
}

/** It turns to the token in the same cases as `Enrolment.credentials`. */
export async function tryHub(settings: Settings, stored: StoredCredentials, signal: AbortSignal): Promise<Trial> {
  const { hub, caFingerprint, cluster } = settings;
  let ca: string | undefined;
  try {
    const unverified = dial(EnrolmentServiceClient, hub, {});
    ca = vouchedFor(caFingerprint, await callOnce(unverified, unverified.getAuthority, {}, signal));
  } catch (error) {
    return unreachable(settings, error);
  }
  const isSamePin = stored["ca-fingerprint"] === caFingerprint;
  // The pinned CA may have been retired since, after handing over to those that we hold.
  ca ??= isSamePin ? stored["ca.crt"] : undefined;
  if (!ca)
    return { obstacle: "WrongAuthority", message: `the hub's CA does not have the fingerprint ${caFingerprint}` };

  const credentials = parseCredentials(stored);
  const unusable = whyUnusable(credentials, cluster);
  const held: Trial = unusable
    ? { obstacle: "NoToken", message: `${unusable}, and it has no new join token` }
    : await offer(settings, credentials.tls, {}, signal);
  if (!held.obstacle || (held.obstacle === "Unreachable" && isSamePin)) return held;

  // The chart's token is optional, so a file that is not there is no token.
  const token = await settings.readToken().catch(() => undefined);
  if (!token || (credentials.certificate && hash("sha256", token) === stored["token-hash"])) return held;
  return offer(settings, { ca }, { token, pendingKey: stored["pending.key"] }, signal);
}

/** A second replica may start before the first has enrolled, so the first failures are not logged. */
const QUIET_FAILURES = 3;

/** A standby's tries, which go on until one passes. The settings cannot change, so a later outage does not undo that. */
export class Probation {
  /** Why the settings are not known to work. */
  problem: string | undefined = "has not tried the hub yet";
  readonly #attempt: (signal: AbortSignal) => Promise<Trial>;
  readonly #log: Logger;
  #trying: AbortController | undefined;

  constructor(attempt: (signal: AbortSignal) => Promise<Trial>, log: Logger) {
    this.#attempt = attempt;
    this.#log = log;
  }

  /** Does nothing where it has started already. */
  start(signal: AbortSignal): void {
    if (this.#trying) return;
    this.#trying = new AbortController();
    void this.#run(AbortSignal.any([signal, this.#trying.signal]));
  }

  /** For a replica that begins to lead, whose stream is its trial. */
  stop(): void {
    this.#trying?.abort();
    this.#trying = undefined;
  }

  async #run(signal: AbortSignal): Promise<void> {
    for (let failures = 1; this.problem !== undefined && !signal.aborted; failures++) {
      const problem = await this.#attempt(signal).then((trial) => trial.obstacle && trial.message, messageOf);
      if (signal.aborted) return;
      this.problem = problem;
      if (problem === undefined) return;
      if (failures > QUIET_FAILURES && Number.isInteger(Math.log2(failures))) {
        this.#log.warn({ failures }, `not ready to take over: ${problem}`);
      }
      await pause(backoffMs(PROBATION_RETRY, failures), signal);
    }
  }
}
