import { type Client, credentials } from "@grpc/grpc-js";
import { messageOf } from "../../kube/meta/errors.ts";
import { fullJitterMs, pause } from "../../kube/meta/timing.ts";
import type { Logger } from "../../kube/telemetry/log.ts";
import { EnrolmentServiceClient } from "../../proto/towline/v1/enrolment.ts";
import { RENEWAL_RETRY } from "../timings.ts";
import type { Enrolment } from "./enrolment.ts";

/** Resolves at half the certificate's life, or once the hub's CAs are not those held. It says which. */
function untilDue(
  enrolment: Enrolment,
  hub: EnrolmentServiceClient,
  log: Logger,
  signal: AbortSignal,
): Promise<"aged" | "rotated"> {
  const done = new AbortController();
  const waiting = AbortSignal.any([signal, done.signal]);
  const aged = async (): Promise<"aged"> => {
    while (!waiting.aborted && enrolment.renewAtMs > Date.now()) await pause(enrolment.renewAtMs - Date.now(), waiting);
    return "aged";
  };
  const rotated = async (): Promise<"rotated"> => {
    for (let failures = 1; !waiting.aborted; failures++) {
      const error = await new Promise((resolve) => {
        const cancel = (): void => call.cancel();
        const call = hub.awaitRotation({ caFingerprints: enrolment.caFingerprints }, (error) => {
          waiting.removeEventListener("abort", cancel);
          resolve(error);
        });
        waiting.addEventListener("abort", cancel);
      });
      if (!error || waiting.aborted) break;
      log.debug({ error: messageOf(error) }, "cannot follow the hub's CA");
      await pause(RENEWAL_RETRY.baseMs + fullJitterMs(RENEWAL_RETRY, failures), waiting);
    }
    return "rotated";
  };
  return Promise.race([aged(), rotated()]).finally(() => done.abort());
}

/**
 * Keeps the certificate and the CAs fresh until `signal` ends. It waits for news on the connection of `stream`, so an
 * idle agent costs the hub nothing more. The open stream lasts as long as the old certificate, and the next one uses the new.
 */
export async function keepRenewing(
  enrolment: Enrolment,
  stream: Pick<Client, "getChannel">,
  log: Logger,
  signal: AbortSignal,
): Promise<void> {
  // The channel has its own address and credentials, and these are not used.
  const hub = new EnrolmentServiceClient("", credentials.createInsecure(), { channelOverride: stream.getChannel() });
  for (let inARow = 0; !signal.aborted; inARow++) {
    const startedMs = Date.now();
    const cause = await untilDue(enrolment, hub, log, signal);
    if (Date.now() - startedMs > RENEWAL_RETRY.baseMs) inARow = 0;
    // A clock that is far ahead, or a replica that lags, makes every new certificate look old.
    if (inARow > 0) await pause(RENEWAL_RETRY.baseMs + fullJitterMs(RENEWAL_RETRY, inARow), signal);
    if (signal.aborted) return;
    try {
      await enrolment.renew(signal);
      log.info({ cause }, "certificate renewed");
    } catch (error) {
      if (!signal.aborted) log.warn({ error: messageOf(error) }, "cannot renew the certificate");
    }
  }
}
