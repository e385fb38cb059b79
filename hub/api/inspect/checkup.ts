import type { handleServerStreamingCall } from "@grpc/grpc-js";
import { CLUSTERS } from "../../../kube/api/cluster.ts";
import { forEachOrThrow } from "../../../kube/meta/timing.ts";
import { provenSkewSeconds } from "../../../kube/program/findings.ts";
import { VERSION } from "../../../kube/program/run.ts";
import { trackedLives } from "../../../kube/telemetry/certificate-expiry.ts";
import type { CheckupRequest, CheckupResponse } from "../../../proto/towline/v1/inspect.ts";
import { access } from "../../server/callers.ts";
import { pacedStream, Refusal } from "../../server/handlers.ts";
import type { InspectContext } from "./lookup.ts";

const AGENTS_AT_ONCE = 64;

async function askAgent({ agents }: InspectContext, cluster: string, signal: AbortSignal): Promise<CheckupResponse> {
  const askedMs = Date.now();
  try {
    const vitals = await agents.askOnce(cluster, "checkup", {}, signal);
    return { cluster, vitals, clockSkewSeconds: provenSkewSeconds(vitals.time, askedMs, Date.now()), error: "" };
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    return { cluster, vitals: undefined, clockSkewSeconds: 0, error: error.message };
  }
}

/** InspectService.Checkup. It only gathers: the caller judges. */
export function checkupHandler(hub: InspectContext): handleServerStreamingCall<CheckupRequest, CheckupResponse> {
  const { callers, clusters } = hub;
  return pacedStream(hub.log, async (call, { send, signal }) => {
    await callers.require(await callers.authenticate(call), access("list", CLUSTERS));
    const vitals = { version: VERSION, time: new Date(), certificates: trackedLives(), missingRights: [] };
    await send({ cluster: "", vitals, clockSkewSeconds: 0, error: "" });

    const connected = clusters.list().filter(({ status }) => status?.connection);
    await forEachOrThrow(connected, AGENTS_AT_ONCE, async ({ metadata }) =>
      send(await askAgent(hub, metadata.name, signal)),
    );
  });
}
