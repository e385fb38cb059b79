import { dig, digObjects } from "../../../kube/meta/json.ts";
import type { Manifest } from "../../../kube/meta/objects.ts";
import { nameOf } from "../manifests.ts";
import { KUBERNETES } from "../memory/controllers.ts";
import type { Change, MemoryObjects } from "../memory/objects.ts";
import { SERVICE_NAME } from "../memory/services.ts";
import { ADMIN } from "./oracle.ts";
import type { Member, World } from "./world.ts";

/** Not the namespace of the planner's scenario, whose oracle knows nothing of Services. */
export const NAMESPACE = "market";
/** The Services on the hub. */
export const HUB_NAMES = ["web", "api"];
/** The Service that each member's admin makes. */
export const LOCAL_NAME = "local";

/** A Service that Towline should keep in a member. */
interface Wanted {
  /** Each of these is enough to keep it there. */
  readonly reasons: readonly string[];
  /** The endpoints that Towline should give it. */
  readonly addresses: readonly string[];
}

const find = (objects: MemoryObjects, kind: string, name: string): Manifest | undefined =>
  objects.get({ kind, namespace: NAMESPACE, name });
const listed = (items: Iterable<string>): string => [...items].sort().join(", ") || "none";

/**
 * Knows only what people have declared and what lies in the members. A removal passes unless one and the same reason
 * has asked for the Service ever since the fleet was last at rest.
 */
export class ServiceOracle {
  readonly #world: World;
  /** The UIDs of what people and Kubernetes made in the members. */
  readonly #foreign = new Set<string | undefined>();
  /** As `cluster/service: reason`, what has held since the last rest. */
  #standing = new Set<string>();

  constructor(world: World) {
    this.#world = world;
    for (const member of world.members) member.objects.listeners.add((change) => this.#observe(member, change));
  }

  /** Call this after each edit. */
  review(): void {
    this.#standing = this.#standing.intersection(this.#reasons());
  }

  /** Nothing is on its way, so each member must have just the Services and endpoints that are wanted. */
  rest(): void {
    const { members, trace } = this.#world;
    trace.note("the fleet is at rest");
    for (const member of members) {
      const expect = (what: string, has: Iterable<string>, wants: Iterable<string>): void => {
        if (listed(has) !== listed(wants))
          trace.violate(`${member.name} has ${what} ${listed(has)}, not ${listed(wants)}`);
      };
      const wanted = this.#wanted(member);
      const ours = member.objects.list("Service").filter((each) => !this.#isForeign(each));
      expect("the Services", ours.map(nameOf), wanted.keys());
      for (const name of [...HUB_NAMES, LOCAL_NAME].flatMap((each) => [each, `derived-${each}`])) {
        const addresses = wanted.get(name)?.addresses ?? [];
        expect(`for ${name} the endpoints`, this.#addresses(member, name, "imported"), addresses);
        if (addresses.length > 0) trace.note(`endpoints reach ${name}`, member.name);
      }
    }
    this.#standing = this.#reasons();
  }

  hasConflict(): boolean {
    const hasDerived = (member: Member): boolean => this.#isTaken(member, `derived-${LOCAL_NAME}`);
    return HUB_NAMES.some((name) => this.#isBlocked(name)) || this.#world.members.some(hasDerived);
  }

  #isBlocked(name: string): boolean {
    return this.#placed(name).some((member) => this.#isTaken(member, name));
  }

  #observe({ name: cluster }: Member, { before, after, manager }: Change): void {
    const { trace } = this.#world;
    if (!before && [ADMIN, KUBERNETES].includes(manager)) this.#foreign.add(after?.metadata.uid);
    if (before?.metadata.namespace !== NAMESPACE || !manager.startsWith("towline")) return;
    const what = `the ${before.kind} ${nameOf(before)}`;
    // An export that was made in a member gets its conditions from the agent.
    const isStatusOnly = before.kind === "ServiceExport" && after?.metadata.generation === before.metadata.generation;
    if (this.#isForeign(before) && !isStatusOnly) trace.violate(`${cluster} touched ${what}, which is not ours`);
    if (after || before.kind !== "Service") return;
    trace.note("a Service is removed", `${nameOf(before)} in ${cluster}`);
    const reason = [...this.#standing].find((each) => each.startsWith(`${cluster}/${nameOf(before)}:`));
    if (reason) trace.violate(`${cluster} deleted ${what}, which is still wanted (${reason})`);
  }

  #isForeign(object: Manifest | undefined): boolean {
    return object !== undefined && this.#foreign.has(object.metadata.uid);
  }

  #isTaken({ objects }: Member, name: string): boolean {
    return this.#isForeign(find(objects, "Service", name));
  }

  #addresses({ objects }: Member, name: string, origin: "own" | "imported"): string[] {
    return objects
      .list("EndpointSlice")
      .filter((each) => each.metadata.labels?.[SERVICE_NAME] === name && this.#isForeign(each) === (origin === "own"))
      .flatMap((each) => digObjects(each, "endpoints").flatMap(({ addresses }) => addresses as string[]));
  }

  #chosenBy(policy: string): Member[] {
    const { hubObjects, members } = this.#world;
    const names = dig(
      find(hubObjects, "PropagationPolicy", policy),
      "spec",
      "placement",
      "clusterAffinity",
      "clusterNames",
    );
    return members.filter(({ name }) => Array.isArray(names) && names.includes(name));
  }

  /** The members that the Service's MultiClusterService lists in that role. */
  #listedAs(name: string, list: "providerClusters" | "consumerClusters"): Member[] {
    const entries = digObjects(find(this.#world.hubObjects, "MultiClusterService", name), "spec", list);
    return this.#world.members.filter((member) => entries.some((each) => each.name === member.name));
  }

  #placed(name: string): Member[] {
    const shared = new Set([...this.#listedAs(name, "providerClusters"), ...this.#listedAs(name, "consumerClusters")]);
    return shared.size > 0 ? [...shared] : this.#chosenBy(`${name}-service`);
  }

  #wanted(member: Member): Map<string, Wanted> {
    const { hubObjects, members } = this.#world;
    const wanted = new Map<string, Wanted>();
    for (const name of [...HUB_NAMES, LOCAL_NAME]) {
      const podsOf = (sources: Member[]): string[] => sources.flatMap((each) => this.#addresses(each, name, "own"));
      const placed = this.#placed(name);
      // An old copy may wait for a replacement that a conflict keeps out. It is then exported like any other.
      const lingering = this.#isBlocked(name)
        ? members.filter((each) => !placed.includes(each) && find(each.objects, "Service", name))
        : [];
      const holders = [...placed, ...lingering].filter((each) => !this.#isTaken(each, name));
      if (holders.includes(member)) {
        const isConsumer = this.#listedAs(name, "consumerClusters").includes(member);
        const providers = this.#listedAs(name, "providerClusters").filter((each) => holders.includes(each));
        const addresses = isConsumer ? podsOf(providers.filter((each) => each !== member)) : [];
        wanted.set(name, { reasons: placed.includes(member) ? ["it is placed there"] : [], addresses });
      }
      const exporters = find(hubObjects, "ServiceExport", name)
        ? holders
        : members.filter(({ objects }) => this.#isForeign(find(objects, "ServiceExport", name)));
      const reasons = exporters.filter((each) => !lingering.includes(each)).map((each) => `${each.name} exports it`);
      if (find(hubObjects, "ServiceImport", name) && this.#chosenBy(`${name}-serviceimport`).includes(member))
        reasons.push("it is imported there");
      if (reasons.length + exporters.length > 0 && !this.#isTaken(member, `derived-${name}`))
        wanted.set(`derived-${name}`, { reasons, addresses: podsOf(exporters) });
    }
    return wanted;
  }

  #reasons(): Set<string> {
    const reasonsIn = (member: Member): string[] =>
      [...this.#wanted(member)].flatMap(([name, { reasons }]) =>
        reasons.map((why) => `${member.name}/${name}: ${why}`),
      );
    return new Set(this.#world.members.flatMap(reasonsIn));
  }
}
