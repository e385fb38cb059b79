import { Annotation, executionNamespace, Label } from "../../../kube/api/keys.ts";
import { chooseName, isSubdomain } from "../../../kube/api/names.ts";
import { SliceLabel } from "../../../kube/api/services.ts";
import { ENDPOINT_SLICES } from "../../../kube/client/builtin.ts";
import { hashJson } from "../../../kube/meta/json.ts";
import { identityOf, keyOf, nameOfKey } from "../../../kube/meta/objects.ts";
import { forEachBounded } from "../../../kube/meta/timing.ts";
import { Controller } from "../../../kube/runtime/controller.ts";
import type { ExportReport, SliceReport, SlicesWanted } from "../../../proto/towline/v1/agent.ts";
import { groupOfNamespace } from "../../model/fairness.ts";
import { customaryWorkName } from "../../model/names.ts";
import { clusterOf, isUpToDate, specOf, type WorkDraft, type WorkEntry } from "../../model/work.ts";
import { createWork, updateWork, type WorkStore } from "../../state/work-writer.ts";
import {
  byExport,
  byProvider,
  byRecorded,
  keepersOf,
  managersOf,
  OUR_MANAGERS,
  releaseSlice,
  serviceOf,
  sliceNameOf,
} from "./reported.ts";
import { cleanServicePorts, cleanSlice, MAX_SLICE_BYTES, MAX_SLICES } from "./slices.ts";

/** An agent's last word on one Service. A slice keeps its body only until that is written. */
interface Heard {
  readonly portsJson: string;
  readonly slices: Map<string, SliceReport>;
}

const NO_BODY = Buffer.alloc(0);
const PARALLEL_WRITES = 8;
/** Of bodies that wait to be written, for one Service. The rest are asked for again later. */
const MAX_PENDING_BYTES = 8 * MAX_SLICE_BYTES;

/** Keeps the slices that this replica's agents report as suppressed Works. Its key is `cluster/namespace/service`. */
export class SliceRecorder {
  readonly #hub: WorkStore;
  readonly #ask: (cluster: string, wanted: SlicesWanted) => void;
  readonly #heard = new Map<string, Heard>();
  readonly #controller: Controller;

  /** `ask` does nothing for a cluster whose stream is not here. */
  constructor(hub: WorkStore, ask: (cluster: string, wanted: SlicesWanted) => void) {
    this.#hub = hub;
    this.#ask = ask;
    this.#controller = new Controller({
      name: "slice-recorder",
      workers: 8,
      groupOf: (key) => groupOfNamespace(hub.catalog, key.split("/")[1]),
      log: hub.log,
      reconcile: (key) => this.#reconcile(key),
    });
  }

  run(): Promise<void> {
    const { works, client } = this.#hub;
    works.subscribe((after, before) => {
      for (const work of [after ?? [], before ?? []].flat()) {
        for (const service of [...byExport(work), ...byProvider(work), ...byRecorded(work)])
          this.#controller.add(`${clusterOf(work)}/${service}`);
      }
    }, client.signal);
    return this.#controller.run(client.signal);
  }

  accept(cluster: string, report: ExportReport): void {
    const service = keyOf({ namespace: report.namespace, name: report.service });
    if (keepersOf(this.#hub, cluster, service).length === 0) return;
    const key = `${cluster}/${service}`;
    const valid = report.slices.filter(({ name, hash }) => isSubdomain(name) && /^[\w-]{1,64}$/.test(hash));
    const kept = valid.slice(0, MAX_SLICES);
    if (kept.length < report.slices.length)
      this.#warn(cluster, `Service ${service}: only ${kept.length} of its ${report.slices.length} slices are taken`);

    let roomBytes = MAX_PENDING_BYTES;
    const slices = kept.map((slice): [string, SliceReport] => {
      const waiting = this.#heard.get(key)?.slices.get(slice.name);
      const bodyJson = slice.bodyJson.length === 0 && waiting?.hash === slice.hash ? waiting.bodyJson : slice.bodyJson;
      roomBytes -= bodyJson.length;
      return [slice.name, { ...slice, bodyJson: roomBytes < 0 ? NO_BODY : bodyJson }];
    });
    this.#heard.set(key, { portsJson: JSON.stringify(cleanServicePorts(report.portsJson)), slices: new Map(slices) });
    this.#controller.add(key);
  }

  /** The stream has gone. What it reported stays on the hub. */
  forget(cluster: string): void {
    for (const key of this.#heard.keys()) if (key.startsWith(`${cluster}/`)) this.#heard.delete(key);
  }

  async #reconcile(key: string): Promise<void> {
    const hub = this.#hub;
    const { namespace: cluster = "", name: service } = nameOfKey(key);
    const { namespace = "", name } = nameOfKey(service);
    const heard = this.#heard.get(key);
    // The leader withdraws the slices of what is no longer exported.
    const keepers = keepersOf(hub, cluster, service);
    if (keepers.length === 0) return void this.#heard.delete(key);
    if (!heard) return this.#ask(cluster, { namespace, service: name, slices: [] });

    const own = hub.works.find(byRecorded, service).filter((work) => clusterOf(work) === cluster);
    const stored = new Map(own.map((work) => [sliceNameOf(work), work]));
    const wanted: string[] = [];
    const failures = await forEachBounded([...heard.slices.values()], PARALLEL_WRITES, async (slice) => {
      const work = stored.get(slice.name);
      const isStored = work?.metadata.annotations?.[Annotation.sliceHash] === slice.hash;
      if (!isStored && slice.bodyJson.length === 0) return void wanted.push(slice.name);
      const isCurrent = isStored && work.metadata.annotations?.[Annotation.servicePorts] === heard.portsJson;
      const isKept = keepers.every((keeper) => managersOf(work).includes(keeper));
      if (!isCurrent || !isKept) await this.#write({ cluster, service, portsJson: heard.portsJson }, slice, work);
      slice.bodyJson = NO_BODY;
    });
    // A newer report has its own pass coming, and may hold those bodies.
    if (wanted.length > 0 && this.#heard.get(key) === heard)
      this.#ask(cluster, { namespace, service: name, slices: wanted });
    // Old slices go only once their successors are in place.
    const gone = wanted.length + failures.length > 0 ? [] : own.filter((work) => !heard.slices.has(sliceNameOf(work)));
    const [failure] = [
      ...failures,
      ...(await forEachBounded(gone, PARALLEL_WRITES, (work) => releaseSlice(hub, work, OUR_MANAGERS))),
    ];
    if (failure) throw failure.error;
  }

  async #write(
    { cluster, service, portsJson }: { cluster: string; service: string; portsJson: string },
    slice: SliceReport,
    own: WorkEntry | undefined,
  ): Promise<void> {
    const hub = this.#hub;
    const { namespace = "", name } = nameOfKey(service);
    const { apiVersion, kind } = ENDPOINT_SLICES;
    const ref = { apiVersion, kind, namespace, name: slice.name };
    const at = (workName: string): WorkEntry | undefined =>
      hub.works.get(keyOf({ namespace: executionNamespace(cluster), name: workName }));
    // Another manager may keep this very slice already.
    const isTaken = (workName: string): boolean =>
      [at(workName) ?? []].flat().some((other) => serviceOf(other) !== service);
    const workName = own?.metadata.name ?? chooseName(customaryWorkName(ref), `${service}/${identityOf(ref)}`, isTaken);
    const work = at(workName);

    let spec = own && slice.bodyJson.length === 0 ? specOf(own) : undefined;
    if (!spec) {
      const { body, problem } = cleanSlice(slice.bodyJson);
      if (problem) this.#warn(cluster, `EndpointSlice ${keyOf(ref)}: ${problem}`);
      const metadata = { namespace, name: slice.name, labels: { [SliceLabel.service]: name } };
      spec = { workload: { manifests: [{ apiVersion, kind, metadata, ...body }] } };
    }
    const draft: WorkDraft = {
      spec,
      specHash: hashJson(spec),
      labels: {
        [Label.instruction]: "suppressed",
        [Label.sliceNamespace]: namespace,
        [Label.sliceService]: name,
        [Label.sliceManagers]: [...new Set([...managersOf(work), ...keepersOf(hub, cluster, service)])].join("."),
      },
      annotations: {
        [Annotation.sliceName]: slice.name,
        [Annotation.sliceHash]: slice.hash,
        [Annotation.servicePorts]: portsJson,
      },
    };
    // Its last keeper may have left since this pass began, and nobody would remove a slice that has none.
    if (!draft.labels[Label.sliceManagers]) return;
    if (!work) await createWork(hub, { namespace: executionNamespace(cluster), name: workName }, draft);
    else if (!isUpToDate(work, draft)) await updateWork(hub, work, draft);
  }

  #warn(name: string, message: string): void {
    const cluster = this.#hub.clusters.get(name);
    if (cluster) this.#hub.events.record(cluster, { type: "Warning", reason: "EndpointsRefused", message });
  }
}
