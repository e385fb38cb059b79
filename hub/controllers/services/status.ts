import {
  SERVICE_EXPORTS,
  SERVICE_IMPORTS,
  type ServiceExport,
  type ServiceImport,
} from "../../../kube/api/services.ts";
import { mergeConditions } from "../../../kube/meta/conditions.ts";
import { ignoring } from "../../../kube/meta/errors.ts";
import { jsonEqual } from "../../../kube/meta/json.ts";
import { compareText, keyOf } from "../../../kube/meta/objects.ts";
import { Informer } from "../../../kube/runtime/informer.ts";
import type { Uses } from "../../state/state.ts";
import { conflictOf, type Exported } from "./plan.ts";

/** Tells the hub's ServiceExport whether its exporters agree, and its ServiceImport who they are. */
export class ServiceStatuses {
  readonly #hub: Uses<"watches">;
  readonly #exports: Informer<ServiceExport>;
  readonly #imports: Informer<ServiceImport>;

  constructor(hub: Uses<"watches">, onChange: (service: string) => void) {
    const { client, log, watches } = hub;
    this.#hub = hub;
    this.#exports = new Informer(client, SERVICE_EXPORTS, { log, watches });
    this.#imports = new Informer(client, SERVICE_IMPORTS, { log, watches });
    for (const cache of [this.#exports, this.#imports]) {
      cache.subscribe((after) => after && onChange(keyOf(after.metadata)), client.signal);
    }
  }

  async write(service: string, slices: readonly Exported[]): Promise<void> {
    const exported = this.#exports.get(service);
    const conditions = mergeConditions([conflictOf(slices)], exported?.status?.conditions);
    await this.#replace(this.#exports, exported, { conditions });
    const clusters = [...new Set(slices.map(({ cluster }) => cluster))]
      .sort(compareText)
      .map((cluster) => ({ cluster }));
    await this.#replace(this.#imports, this.#imports.get(service), { clusters });
  }

  async #replace<T extends ServiceExport | ServiceImport>(
    cache: Informer<T>,
    object: T | undefined,
    status: T["status"],
  ): Promise<void> {
    if (!object || jsonEqual(status, object.status)) return;
    const written = await this.#hub.client
      .replace(cache.resource, { ...object, status }, "status")
      .catch(ignoring(404));
    if (written) cache.absorb(written);
  }
}
