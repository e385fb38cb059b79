import { JOBS, PODS } from "../../../kube/client/builtin.ts";
import { causeOf, hasStatus, TerminalError } from "../../../kube/meta/errors.ts";
import {
  controllerOf,
  groupKind,
  identityOf,
  type KubeObject,
  type OwnerReference,
} from "../../../kube/meta/objects.ts";
import { lruCache } from "../../../kube/runtime/cache.ts";
import type { LookQuestion } from "../../../proto/towline/v1/look.ts";
import { type MemberContext, resourceOf } from "../../apply/context.ts";
import type { InventoryEntry, StoredWork } from "../../store/record.ts";

/** What the hub delivered, by UID. */
export type Delivered = ReadonlyMap<string, InventoryEntry>;

/** From an event's pod, through a Job and a CronJob, to an operator's resource, and two to spare. */
const MAX_LINKS = 6;
const MAX_REMEMBERED = 20_000;
/** The agent's chart lets it read these, so a refusal is a fault to report, and no sign of someone else's object. */
const ALWAYS_READABLE = [groupKind(PODS), groupKind(JOBS), "ReplicaSet.apps"];

/** An entry has a UID only once the object is the Work's own. A retained object is no longer delivered. */
export function deliveredIn(
  works: readonly StoredWork[],
  question: Pick<LookQuestion, "namespaces" | "workNames">,
): Delivered {
  const [namespaces, names] = [new Set(question.namespaces), new Set(question.workNames)];
  const entries = works
    .filter(({ name, retainedBecause }) => !retainedBecause && (names.size === 0 || names.has(name)))
    .flatMap(({ inventory }) => inventory)
    .filter(({ namespace }) => !namespace || namespaces.has(namespace));
  return new Map(entries.flatMap((entry) => (entry.uid ? [[entry.uid, entry]] : [])));
}

/** Finds whether an object leads to a delivered one. Only controller references, by UID, say so: labels prove nothing. */
export class Lineage {
  readonly #member: MemberContext;
  readonly #delivered: Delivered;
  readonly #through: string;
  /** By the UID of what they control. */
  readonly #controllers = lruCache<Promise<OwnerReference | undefined>>(MAX_REMEMBERED);

  /** With `through`, the object of that identity must lie on the way. */
  constructor(member: MemberContext, delivered: Delivered, through: string) {
    this.#member = member;
    this.#delivered = delivered;
    this.#through = through;
  }

  includes(object: KubeObject): Promise<boolean> {
    const { name, namespace, uid = "" } = object.metadata;
    this.#controllers.set(uid, Promise.resolve(controllerOf(object)));
    return this.reaches({ apiVersion: object.apiVersion, kind: object.kind, name, uid }, namespace);
  }

  /** The same for an object that has to be read first. One that has gone leads nowhere. */
  async reaches(start: OwnerReference, namespace: string | undefined): Promise<boolean> {
    let hasPassed = !this.#through;
    let link: OwnerReference | undefined = start;
    for (let count = 0; link && count < MAX_LINKS; count++) {
      const entry = this.#delivered.get(link.uid);
      // Kubernetes allows no owner in another namespace.
      if (entry?.namespace && entry.namespace !== namespace) return false;
      hasPassed ||= identityOf(entry ?? { ...link, namespace }) === this.#through;
      if (entry) return hasPassed;
      const next: Promise<OwnerReference | undefined> = this.#controllers.get(link.uid) ?? this.#read(link, namespace);
      this.#controllers.set(link.uid, next);
      link = await next;
    }
    return false;
  }

  async #read(link: OwnerReference, namespace: string | undefined): Promise<OwnerReference | undefined> {
    const resource = resourceOf(this.#member, link);
    if (!resource?.namespaced || !namespace) return undefined;
    try {
      const object = await this.#member.client.get(resource, { namespace, name: link.name });
      return object?.metadata.uid === link.uid ? controllerOf(object) : undefined;
    } catch (error) {
      // Anyone can write a reference to an impossible name, or to a kind that the agent cannot read.
      const isStranger = hasStatus(error, 403, 404, 405) && !ALWAYS_READABLE.includes(groupKind(link));
      if (isStranger || causeOf(error, TerminalError)) return undefined;
      throw error;
    }
  }
}
