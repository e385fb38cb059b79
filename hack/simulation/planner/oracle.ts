import type { Manifest } from "../../../kube/meta/objects.ts";
import { nameOf, stampOf } from "../manifests.ts";
import { contentsOf } from "../memory/controllers.ts";
import { replicasOf } from "../memory/deployments.ts";
import type { Change } from "../memory/objects.ts";
import { Instructions } from "./instructions.ts";
import { find, isHealthy, isRunning, usersOf } from "./members.ts";
import { isApp, isBundled, isClaim, isDeclared, isNamespace, NAMESPACE, RETAIN } from "./templates.ts";
import type { Member, World } from "./world.ts";

/** The manager under which people write in a member. */
export const ADMIN = "admin";

type Fleet = Pick<World, "members" | "trace" | "purgesDirectly" | "withdrawalLimit">;

const uidOf = ({ metadata }: Manifest): string => metadata.uid ?? "";

/**
 * Judges each removal from a member. It knows only what people did and what lies in the members: it reads none of the
 * product's marks, messages or state, and shares none of its decisions.
 *
 * A removal arrives some time after it was decided, and cannot be called back. So it passes if it would have been right
 * at any moment since the fleet was last at rest.
 */
export class Oracle {
  readonly instructions = new Instructions();
  /** The UIDs of what people made in the members. */
  readonly #foreign = new Set<string>();
  /** The UIDs of objects that could have been removed at some moment since the last rest. */
  readonly #excused = new Set<string>();
  /** The workloads that have lost an unhealthy copy since then. It may have been another copy's replacement. */
  readonly #shaken = new Set<string>();
  /** The workloads that have at some moment since then been without `propagateDeps`, and so without dependencies. */
  readonly #standalone = new Set<string>();
  /** The UIDs of copies that people may have asked us to let go of. */
  readonly #unmanaged = new Set<string>();
  /** As the UIDs `workload/object`, what has been in use while the workload was ours. */
  readonly #brought = new Set<string>();
  /** How many more copies of workloads may be withdrawn. */
  #allowance = 0;
  readonly #fleet: Fleet;

  constructor(fleet: Fleet) {
    this.#fleet = fleet;
    for (const member of fleet.members) member.objects.listeners.add((change) => this.#observe(member, change));
  }

  /** The fleet has been filled. Nothing was placed before, so the edits that it took can withdraw nothing. */
  begin(): void {
    this.#allowance = 0;
  }

  /** Nothing is on its way to any member. */
  rest(): void {
    this.#excused.clear();
    this.#shaken.clear();
    this.#standalone.clear();
  }

  /** Call this after each edit and each rest, with the workloads that no policy gives `propagateDeps` now. */
  review(standalone: readonly string[]): void {
    for (const name of standalone) this.#standalone.add(name);
    for (const member of this.#fleet.members) this.#survey(member);
  }

  /** Someone has made an edit that may withdraw workloads: up to the limit of them, unless more are confirmed. */
  allowWithdrawals(copies: number = this.#fleet.withdrawalLimit): void {
    this.#allowance += copies;
  }

  /** Whether the copy may rightly have become nobody's. */
  mayBeUnmanaged(copy: Manifest): boolean {
    return this.#unmanaged.has(uidOf(copy));
  }

  #survey({ name, objects }: Member): void {
    const isOrphaned = (copy: Manifest): boolean => this.instructions.covers("orphan", copy);
    const contents = contentsOf(objects, NAMESPACE);
    for (const copy of contents.filter(isDeclared)) {
      const users = isApp(copy) ? [] : usersOf(objects, nameOf(copy));
      // What is merely mounted, and not a dependency, goes when it is named.
      const isOrdered = this.instructions.covers("delete", copy);
      const use = (user: Manifest): string => `${uidOf(user)}/${uidOf(copy)}`;
      for (const user of users) if (!isOrphaned(user)) this.#brought.add(use(user));
      // So does an object that is taken out of its Bundle.
      const isLoose = (user: Manifest): boolean => isBundled(copy) || this.#standalone.has(nameOf(user));
      const isNeeded = users.some((user) => this.#brought.has(use(user)) && !(isOrdered && isLoose(user)));
      if (isApp(copy) ? !isHealthy(copy) : !isNeeded) this.#excused.add(uidOf(copy));
      if (isOrphaned(copy) || users.some(isOrphaned)) this.#unmanaged.add(uidOf(copy));
    }
    // Pruning a Namespace that holds what is not ours only lets go of it.
    const namespace = find(objects, NAMESPACE);
    const isShared = contents.some((each) => this.#foreign.has(uidOf(each)) || this.mayBeUnmanaged(each));
    if (namespace && isShared && this.instructions.covers(`prune in ${name}`, namespace))
      this.#unmanaged.add(uidOf(namespace));
  }

  #observe(member: Member, { before, after, manager }: Change): void {
    const object = (before ?? after) as Manifest;
    if (object.metadata.namespace !== NAMESPACE && !isNamespace(object)) return;
    if (manager === ADMIN && !before) this.#noteForeign(member, object);
    if (manager.startsWith("towline") && before) {
      const isDeleted = !before.metadata.deletionTimestamp && (!after || Boolean(after.metadata.deletionTimestamp));
      const isStopped = after && isApp(after) && replicasOf(after) === 0 && replicasOf(before) > 0;
      const objection = this.#foreign.has(uidOf(before))
        ? "which is not ours"
        : isDeleted
          ? this.#objectionToDeleting(member, before)
          : isStopped && this.#objectionToStopping(before);
      const what = `${isDeleted ? "deleted" : "changed"} ${nameOf(before)}@${stampOf(before)}`;
      if (objection) this.#fleet.trace.violate(`${member.name} ${what}, ${objection}`);
    }
    this.#survey(member);
  }

  /** Kubernetes cannot delete a Namespace on condition that it is empty, so what arrives at the last moment is lost. */
  #noteForeign({ objects }: Member, object: Manifest): void {
    this.#foreign.add(uidOf(object));
    const namespace = find(objects, NAMESPACE);
    if (namespace && this.instructions.covers("delete", namespace)) this.#excused.add(uidOf(object));
  }

  #objectionToDeleting(member: Member, copy: Manifest): string | undefined {
    const { instructions } = this;
    const isPruned = instructions.covers(`prune in ${member.name}`, copy);
    const isOrdered = isPruned || instructions.covers("delete", copy);
    if (isNamespace(copy)) return isOrdered ? this.#objectionToEmptying(member) : "which nobody has deleted";
    if (isPruned) return undefined;
    if (isApp(copy)) {
      if (isOrdered) return undefined;
      return --this.#allowance < 0 ? "past the limit on withdrawals" : this.#objectionToStopping(copy);
    }
    const isScratch = copy.metadata.annotations?.[RETAIN] === "false";
    if (isClaim(copy) && !isOrdered && !isScratch) return "a claim that nobody has deleted";
    if (this.#excused.has(uidOf(copy))) return undefined;
    return `which is in use by ${usersOf(member.objects, nameOf(copy)).map(nameOf)}`;
  }

  #objectionToEmptying(member: Member): string | undefined {
    for (const object of contentsOf(member.objects, NAMESPACE)) {
      if (object.metadata.deletionTimestamp) continue;
      const isForeign = this.#foreign.has(uidOf(object));
      if (isForeign && !this.#excused.has(uidOf(object))) return `and with it ${nameOf(object)}, which is not ours`;
      const objection = isDeclared(object) && this.#objectionToDeleting(member, object);
      if (objection) return `and with it ${nameOf(object)}, ${objection}`;
    }
    return undefined;
  }

  #objectionToStopping(copy: Manifest): string | undefined {
    const { members, purgesDirectly } = this.#fleet;
    const name = nameOf(copy);
    if (purgesDirectly || this.instructions.covers("stop", copy) || this.instructions.covers("delete", copy))
      return undefined;
    if (this.#excused.has(uidOf(copy))) this.#shaken.add(name);
    if (this.#shaken.has(name) || members.some(({ objects }) => isRunning(find(objects, name)))) return undefined;
    return "which was healthy, and now runs nowhere";
  }
}
