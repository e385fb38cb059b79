import { CRDS } from "../../../kube/client/builtin.ts";
import type { Draft } from "../../../kube/client/client.ts";
import type { Resource } from "../../../kube/client/resources.ts";
import { hashJson } from "../../../kube/meta/json.ts";
import { keyOf, type Manifest } from "../../../kube/meta/objects.ts";
import { type Cacheable, changedKey } from "../../../kube/runtime/cache.ts";
import { Controller, type Requeue } from "../../../kube/runtime/controller.ts";
import { Informer } from "../../../kube/runtime/informer.ts";
import type { EditableKinds } from "../../state/editable-kinds.ts";
import type { Uses } from "../../state/state.ts";
import { CRD_ABSENCE_MS, CRD_RECHECK_MS, REPAIR_DELAY_MS } from "../../timings.ts";
import { deletionProtection } from "./admission.ts";
import { approvalRight } from "./admission-approval.ts";
import { enforceAnnotation } from "./admission-enforce.ts";
import { crdFixtures } from "./crds.ts";
import { hubProtection } from "./hub-protection.ts";
import { policyKinds, waitUntilEnforced } from "./policy-kinds.ts";
import { roleEscalation } from "./role-escalation.ts";
import { roleFixtures } from "./roles.ts";

/** An object that the hub keeps on its own API server: a CRD, a role or an admission policy. */
export interface Fixture {
  readonly resource: Resource<Manifest>;
  readonly object: Draft<Manifest>;
}

type Ports = Uses<"discovery" | "crds" | "catalog" | "watches">;
type Live = Pick<Informer<Manifest, Cacheable>, "resource" | "get" | "subscribe" | "synced">;

const titleOf = ({ resource, object }: Fixture): string => `${resource.kind} ${keyOf(object.metadata)}`;

/** Installs the hub's roles and admission policies, and puts them and our CRDs back when they are deleted. */
export class Installation {
  readonly #hub: Ports;
  /** Undefined where the hub keeps no templates. */
  readonly #editable: EditableKinds | undefined;
  readonly #fixtures = new Map<string, Fixture>();
  /** By title: what this replica last applied, and the version that came of it. */
  readonly #applied = new Map<string, { hash: string; version: string | undefined }>();
  readonly #missingSinceMs = new Map<string, number>();

  constructor(hub: Ports) {
    this.#hub = hub;
    this.#editable = hub.catalog?.editableKinds;
  }

  /** The CRDs must be there already. Editors get their rights only once admission bounds them. */
  async install(): Promise<void> {
    const keepsTemplates = this.#editable !== undefined;
    this.#want(crdFixtures(keepsTemplates));
    for (const fixture of this.#want(this.#admission())) await this.#apply(fixture);
    if (keepsTemplates) await waitUntilEnforced(this.#hub.client);
    for (const fixture of this.#want(roleFixtures(keepsTemplates))) await this.#apply(fixture);
  }

  /** Every replica runs this: without a CRD, none of them could start to lead. */
  run(isLeading: () => boolean): Promise<void> {
    const { client, log, discovery } = this.#hub;
    const caches = this.#watch();
    const controller = new Controller({
      name: "installation",
      workers: 2,
      log,
      reconcile: async (title) => {
        const [fixture, cache] = [this.#fixtures.get(title), caches.get(title)];
        if (!fixture || !cache) return undefined;
        await cache.synced();
        const live = cache.get(keyOf(fixture.object.metadata));
        return fixture.resource === CRDS ? this.#restoreCrd(fixture, live, isLeading()) : this.#repair(fixture, live);
      },
    });
    for (const cache of new Set(caches.values())) {
      cache.subscribe((after, before) => {
        const title = `${cache.resource.kind} ${changedKey(after, before)}`;
        if (caches.has(title)) controller.addAfter(title, after ? REPAIR_DELAY_MS : 0);
        if (after) this.#missingSinceMs.delete(title);
      }, client.signal);
    }
    const refresh = (): void => {
      for (const fixture of this.#want(this.#admission())) controller.add(titleOf(fixture));
    };
    discovery.onChange(refresh, client.signal);
    this.#editable?.onChange(refresh, client.signal);
    refresh();
    for (const title of caches.keys()) controller.add(title);
    return controller.run(client.signal);
  }

  /** The policy that `waitUntilEnforced` probes comes last. */
  #admission(): Fixture[] {
    if (!this.#editable) return deletionProtection(false);
    const served = [...this.#hub.discovery.served.values()].flat();
    return [
      ...deletionProtection(true),
      ...hubProtection(),
      ...roleEscalation(),
      ...approvalRight(),
      ...enforceAnnotation(),
      ...policyKinds(served, this.#editable),
    ];
  }

  #want(fixtures: Fixture[]): Fixture[] {
    for (const fixture of fixtures) this.#fixtures.set(titleOf(fixture), fixture);
    return fixtures;
  }

  /**
   * A cache for each fixture. A hub in host mode may watch its fixtures only by name, and any hub does so for the
   * namespaced ones, of whose kinds there may be very many.
   */
  #watch(): Map<string, Live> {
    const { client, log, crds, watches } = this.#hub;
    const transform = ({ metadata: { name, namespace, uid, resourceVersion } }: Manifest): Cacheable => ({
      metadata: { name, namespace, uid, resourceVersion },
    });
    const byKind = new Map<string, Live>([[CRDS.kind, crds]]);
    const cacheFor = ({ resource, object: { metadata } }: Fixture): Live => {
      const byName = { namespace: metadata.namespace, fieldSelector: `metadata.name=${metadata.name}` };
      const isWhole = this.#editable && !resource.namespaced;
      const cache =
        byKind.get(resource.kind) ??
        new Informer(client, resource, { log, transform, ...(isWhole ? { watches } : byName) });
      if (isWhole) byKind.set(resource.kind, cache);
      return cache;
    };
    return new Map([...this.#fixtures].map(([title, fixture]) => [title, cacheFor(fixture)]));
  }

  /** One that exists is left alone: it may be a later release's, and our schema would prune its objects. */
  async #restoreCrd(fixture: Fixture, live: Cacheable | undefined, isLeading: boolean): Promise<Requeue | undefined> {
    if (live) return undefined;
    const title = titleOf(fixture);
    const sinceMs = this.#missingSinceMs.get(title) ?? Date.now();
    this.#missingSinceMs.set(title, sinceMs);
    if (Date.now() >= sinceMs + CRD_ABSENCE_MS[isLeading ? "leader" : "follower"]) {
      await this.#apply(fixture);
      this.#missingSinceMs.delete(title);
      this.#hub.log.warn({ object: title }, "it was deleted, and has been installed again");
    }
    return { afterMs: CRD_RECHECK_MS };
  }

  async #repair(fixture: Fixture, live: Cacheable | undefined): Promise<undefined> {
    const applied = this.#applied.get(titleOf(fixture));
    if (applied?.hash === hashJson(fixture.object) && applied.version === live?.metadata.resourceVersion) return;
    await this.#apply(fixture);
    if (!live) this.#hub.log.warn({ object: titleOf(fixture) }, "it was deleted, and has been installed again");
  }

  async #apply(fixture: Fixture): Promise<void> {
    const { resource, object } = fixture;
    const { metadata } = await this.#hub.client.apply(resource, object, "towline-hub").catch((cause: unknown) => {
      throw new Error(`cannot install ${titleOf(fixture)}`, { cause });
    });
    this.#applied.set(titleOf(fixture), { hash: hashJson(object), version: metadata.resourceVersion });
  }
}
