import { type ExportFacts, isDnsLabel, toExportFacts } from "../../../kube/api/export-facts.ts";
import { Annotation, executionNamespace } from "../../../kube/api/keys.ts";
import { isSubdomain } from "../../../kube/api/names.ts";
import { WORKS } from "../../../kube/api/work.ts";
import { condition } from "../../../kube/meta/conditions.ts";
import { keyOf, nameOfKey } from "../../../kube/meta/objects.ts";
import { byNamespace, type Indexer, latest } from "../../../kube/runtime/cache.ts";
import { Controller } from "../../../kube/runtime/controller.ts";
import type { ExportFactsReport, ExportVerdict } from "../../../proto/towline/v1/agent.ts";
import { clusterOf, isUpToDate, type WorkEntry } from "../../model/work.ts";
import type { Settings } from "../../state/state.ts";
import { createWork, updateWork, type WorkStore } from "../../state/work-writer.ts";
import { byExporter, byMemberExport, factsIn, recordDraft, recordName, verdictOn } from "./exporters.ts";
import { byDeliveredExport } from "./reported.ts";

/** Of those that are made in one member. */
const MAX_MEMBER_EXPORTS = 1_000;

const OPTION_OFF =
  "The hub takes no export that is made in a member. That needs its option --service-imports=automatic.";
const TOO_MANY = `A cluster may make at most ${MAX_MEMBER_EXPORTS} exports by itself. Delete some, and make this one again.`;

const byMakingCluster: Indexer<WorkEntry> = (work) => (byMemberExport(work).length > 0 ? [clusterOf(work)] : []);

type Hub = WorkStore & Pick<Settings, "automaticImports">;

function parseFacts(json: Buffer): ExportFacts | undefined {
  try {
    return toExportFacts(JSON.parse(json.toString()));
  } catch {
    return undefined;
  }
}

/**
 * Keeps the records of exporters.ts as this replica's agents report them, and sends each agent the conditions on its
 * records. Its key is `cluster/namespace/service`.
 */
export class ExportKeeper {
  readonly #hub: Hub;
  readonly #tell: (cluster: string, verdict: ExportVerdict) => void;
  /** By cluster and Service, the last word of a stream that is here. `gone` stays only until the record has gone. */
  readonly #heard = new Map<string, Map<string, ExportFacts | "gone">>();
  readonly #controller: Controller;

  /** `tell` does nothing for a cluster whose stream is not here. */
  constructor(hub: Hub, tell: (cluster: string, verdict: ExportVerdict) => void) {
    this.#hub = hub;
    this.#tell = tell;
    this.#controller = new Controller({
      name: "export-keeper",
      workers: 4,
      log: hub.log,
      reconcile: (key) => this.#reconcile(key),
    });
  }

  run(): Promise<void> {
    const { works, client } = this.#hub;
    works.subscribe((after, before) => {
      const work = latest(after, before);
      const services = [after ?? [], before ?? []]
        .flat()
        .flatMap((each) => [...byExporter(each), ...byDeliveredExport(each)]);
      for (const service of services) this.#controller.add(`${clusterOf(work)}/${service}`);
      if (after) this.#passOn(after);
    }, client.signal);
    return this.#controller.run(client.signal);
  }

  /**
   * The hub has taken up the cluster's stream. Each verdict also asks the agent whether that export is still there.
   * An agent that has been rolled back would never say, and reports no slices for an export that was made by hand.
   */
  greet(cluster: string, reportsExports: boolean): void {
    for (const work of this.#hub.works.find(byNamespace, executionNamespace(cluster))) {
      if (reportsExports) this.#passOn(work);
      else for (const service of byExporter(work)) this.#hear(cluster, service, "gone");
    }
  }

  accept(cluster: string, { namespace, service: name, factsJson }: ExportFactsReport): void {
    if (!isDnsLabel(namespace) || !isSubdomain(name)) return;
    const service = keyOf({ namespace, name });
    const facts = factsJson.length === 0 ? "gone" : parseFacts(factsJson);
    if (!facts) return;
    const isKnown = this.#recordOf(cluster, service) !== undefined || this.#heard.get(cluster)?.has(service);
    if (isKnown || (facts !== "gone" && this.#admits(cluster, service, facts))) this.#hear(cluster, service, facts);
    else if (facts !== "gone" && facts.isMemberMade) {
      const refused = condition("Ready", false, "Failed", this.#hub.automaticImports ? TOO_MANY : OPTION_OFF);
      this.#tell(cluster, { namespace, service: name, verdictJson: Buffer.from(verdictOn(facts, [refused])) });
    }
  }

  /** The stream has gone. What it reported stays on the hub. */
  forget(cluster: string): void {
    this.#heard.delete(cluster);
  }

  #hear(cluster: string, service: string, word: ExportFacts | "gone"): void {
    this.#heard.set(cluster, (this.#heard.get(cluster) ?? new Map()).set(service, word));
    this.#controller.add(`${cluster}/${service}`);
  }

  #admits(cluster: string, service: string, { isMemberMade }: ExportFacts): boolean {
    if (!this.#hub.automaticImports) return false;
    return isMemberMade ? this.#countMade(cluster) < MAX_MEMBER_EXPORTS : this.#isDelivered(cluster, service);
  }

  /** Those that are recorded, and those that are about to be. */
  #countMade(cluster: string): number {
    const made = new Set(this.#hub.works.find(byMakingCluster, cluster).flatMap(byExporter));
    for (const [service, word] of this.#heard.get(cluster) ?? [])
      if (word === "gone" || word.isMemberMade) made.add(service);
    return made.size;
  }

  #recordOf(cluster: string, service: string): WorkEntry | undefined {
    return this.#hub.works.find(byExporter, service).find((work) => clusterOf(work) === cluster);
  }

  #isDelivered(cluster: string, service: string): boolean {
    return this.#hub.works.find(byDeliveredExport, service).some((work) => clusterOf(work) === cluster);
  }

  #passOn(work: WorkEntry): void {
    for (const { namespace = "", name: service } of byExporter(work).map(nameOfKey)) {
      const verdictJson = Buffer.from(work.metadata.annotations?.[Annotation.exportConditions] ?? "");
      this.#tell(clusterOf(work), { namespace, service, verdictJson });
    }
  }

  async #reconcile(key: string): Promise<void> {
    const hub = this.#hub;
    const { namespace: cluster = "", name: service } = nameOfKey(key);
    const [heard, record] = [this.#heard.get(cluster), this.#recordOf(cluster, service)];
    const word = heard?.get(service);
    const facts = word ?? (record && factsIn(record));
    // An unjoin deletes the cluster's Works, these among them.
    const known = hub.clusters.get(cluster);
    if (!facts || !known || known.metadata.deletionTimestamp) return;
    if (facts === "gone" || (!facts.isMemberMade && !this.#isDelivered(cluster, service))) {
      if (record) await hub.client.delete(WORKS, record.metadata);
      // The agent's facts stay until it takes them back, since its Work may return before the object has gone.
      if (word === "gone" && heard?.get(service) === word) heard.delete(service);
      return;
    }
    if (!word) return;
    const draft = recordDraft(service, facts);
    if (!record) await createWork(hub, { namespace: executionNamespace(cluster), name: recordName(service) }, draft);
    else if (!isUpToDate(record, draft)) await updateWork(hub, record, draft);
  }
}
