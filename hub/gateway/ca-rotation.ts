import type { EventEmitter } from "node:events";
import { status } from "@grpc/grpc-js";
import { CLUSTERS } from "../../kube/api/cluster.ts";
import { Annotation } from "../../kube/api/keys.ts";
import { ignoring } from "../../kube/meta/errors.ts";
import { pause } from "../../kube/meta/timing.ts";
import type { Authority } from "../pki/authority.ts";
import type { Caller } from "../server/agent-auth.ts";
import { endOf } from "../server/handlers.ts";
import type { Uses } from "../state/state.ts";
import { CA_ROTATION_GAP_MS } from "../timings.ts";

/** Takes this replica's agents through a rotation of the CA, one after another. Between rotations it does nothing. */
export class CaRotation {
  readonly #hub: Uses<"clusters">;
  readonly #authority: Authority;
  #lastTurnMs = 0;

  constructor(hub: Uses<"clusters">, authority: Authority) {
    this.#hub = hub;
    this.#authority = authority;
  }

  /** Notes which CAs a cluster holds. Resolves once those are not the hub's, or `signal` ends. */
  async untilOutdated(cluster: string, held: readonly string[], signal: AbortSignal): Promise<void> {
    const { bundle, fingerprints } = this.#authority;
    await this.#record(cluster, held[0]);
    if (held.join() === fingerprints.join()) await this.#authority.replaced(bundle, signal);
    await this.#turn(signal);
  }

  /** Ends a stream whose certificate's CA is retired. Whoever holds that CA's key may have opened it. */
  async endOnRetirement(call: Caller & EventEmitter): Promise<void> {
    const raw = call.getAuthContext().sslPeerCertificate?.raw;
    if (!raw) return;
    const signal = endOf(call);
    while (!signal.aborted && this.#authority.hasSigned(raw)) {
      await this.#authority.replaced(this.#authority.bundle, signal);
    }
    await this.#turn(signal);
    if (signal.aborted) return;
    call.emit("error", { code: status.UNAVAILABLE, details: "the CA that this stream was opened under is retired" });
    // A peer that does not read would never take that status, and must be heard no longer all the same.
    call.emit("cancelled");
  }

  async #record(name: string, signer: string | undefined): Promise<void> {
    const { client, clusters } = this.#hub;
    const [wanted] = this.#authority.fingerprints;
    const isMarked = clusters.get(name)?.metadata.annotations?.[Annotation.authority] === wanted;
    if (this.#authority.phase !== "Overlap" || isMarked === (signer === wanted)) return;
    const annotations = { [Annotation.authority]: isMarked ? null : wanted };
    const written = await client.patch(CLUSTERS, { name }, { metadata: { annotations } }).catch(ignoring(404));
    if (written) clusters.absorb(written);
  }

  async #turn(signal: AbortSignal): Promise<void> {
    if (signal.aborted) return;
    this.#lastTurnMs = Math.max(this.#lastTurnMs + CA_ROTATION_GAP_MS, performance.now());
    await pause(this.#lastTurnMs - performance.now(), signal);
  }
}
