/**
 * This folder is InspectService.Look. request.ts checks what is asked, targets.ts finds the clusters and namespaces that
 * the caller may see, and fan-out.ts and watch.ts ask them. The hub passes their objects on unread, and keeps none.
 */

import { type handleServerStreamingCall, status } from "@grpc/grpc-js";
import { jsonEqual } from "../../../kube/meta/json.ts";
import type { LookRequest, LookResponse } from "../../../proto/towline/v1/inspect.ts";
import { pacedStream, Refusal } from "../../server/handlers.ts";
import type { InspectContext } from "../inspect/lookup.ts";
import { followSight } from "../sight.ts";
import { askAll } from "./fan-out.ts";
import { readRequest } from "./request.ts";
import { findTargets, type Targets } from "./targets.ts";
import { watchAll } from "./watch.ts";

export function lookHandler(hub: InspectContext): handleServerStreamingCall<LookRequest, LookResponse> {
  const { callers, agents } = hub;
  return pacedStream(hub.log, async (call, { send, signal }) => {
    const user = await callers.authenticate(call);
    const look = readRequest(hub, call.request);
    let targets = await findTargets(hub, user, look);
    const stranger = look.clusters.find((name) => !hub.clusters.get(name) || !targets.shows(name));
    if (stranger !== undefined) throw new Refusal(status.NOT_FOUND, `there is no cluster "${stranger}"`);

    // Shared with `keepChecking`, which reads it anew each time.
    const rights = [...targets.rights];
    const checking = callers.keepChecking(call, rights, signal);
    const asker = { agents, look, send, signal };
    if (!look.watch) return Promise.race([askAll(asker, targets.questions), checking]);

    let hasMoved = true;
    hub.works.subscribe((after, before) => {
      hasMoved ||= !jsonEqual(after?.livesIn, before?.livesIn);
      // One object may also enter or leave a Bundle that stays where it is.
      if (look.ref) hasMoved ||= after?.specHash !== before?.specHash || after?.objects !== before?.objects;
    }, signal);
    followSight(
      hub,
      () => {
        hasMoved = true;
      },
      signal,
    );
    const current = async (): Promise<Targets["questions"]> => {
      if (hasMoved) {
        hasMoved = false;
        targets = await findTargets(hub, user, look);
        rights.splice(0, rights.length, ...targets.rights);
      }
      return targets.questions;
    };
    await Promise.race([watchAll(asker, current), checking]);
  });
}
