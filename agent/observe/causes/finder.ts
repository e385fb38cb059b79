/**
 * This folder finds why a workload's pods do not run. Each pass over a Work tells the finder which of its workloads are
 * not healthy (`suspects.ts`). For as long as one stays so, its namespace is read now and then (`survey.ts`), each pod
 * is judged (`pod.ts`, `wording.ts`), and the findings are counted (`tally.ts`). A healthy workload costs no request.
 */

import { Counter } from "prom-client";
import type { Cause } from "../../../kube/api/causes.ts";
import { type ManifestStatus, reportedRef } from "../../../kube/api/work.ts";
import type { KubeClient } from "../../../kube/client/client.ts";
import type { Interpreter } from "../../../kube/kinds/interpreter.ts";
import { messageOf } from "../../../kube/meta/errors.ts";
import { jsonEqual } from "../../../kube/meta/json.ts";
import { identityOf, type ObjectRef } from "../../../kube/meta/objects.ts";
import { backoffMs } from "../../../kube/meta/timing.ts";
import { Controller, type Requeue } from "../../../kube/runtime/controller.ts";
import type { Discovery } from "../../../kube/runtime/discovery.ts";
import type { Logger } from "../../../kube/telemetry/log.ts";
import { SURVEY } from "../../timings.ts";
import type { Watches } from "../watches.ts";
import { survey } from "./survey.ts";
import { nextSuspects, type Suspect, type Suspects } from "./suspects.ts";

const surveys = new Counter({
  name: "towline_cause_surveys_total",
  help: "Readings of a namespace's pods and Warning events for a workload that is not healthy, by result (ok or error).",
  labelNames: ["result"],
});
for (const result of ["ok", "error"]) surveys.inc({ result }, 0);

/** So many of a Work's objects have their causes reported. */
const MAX_EXPLAINED = 10;

interface Member {
  readonly client: KubeClient;
  readonly log: Logger;
  readonly interpreter: Interpreter;
  readonly watches: Watches;
  readonly discovery: Pick<Discovery, "find">;
}

/** A Work's name, and the hash of its spec. What was found for another spec says nothing about this one. */
interface Version {
  readonly name: string;
  readonly hash: string;
}

export class CauseFinder {
  /** Called with the name of a Work whose report is out of date. */
  onChange: (work: string) => void = () => {};
  readonly #member: Member;
  /** Its key is a namespace. */
  readonly #controller: Controller;
  readonly #works = new Map<string, { readonly hash: string; readonly suspects: Suspects }>();
  /** The hashes of the Works that an earlier agent may have reported causes for, until this one has reported. */
  readonly #inherited: Map<string, string>;
  /** By namespace: how many surveys in a row have found nothing new. */
  readonly #calm = new Map<string, number>();

  constructor(member: Member, stored: Iterable<Version>) {
    this.#member = member;
    this.#inherited = new Map(Array.from(stored, ({ name, hash }) => [name, hash]));
    const reconcile = (namespace: string): Promise<Requeue | undefined> => this.#reconcile(namespace);
    this.#controller = new Controller({ name: "causes", workers: 2, log: member.log, reconcile });
  }

  run(): Promise<void> {
    return this.#controller.run(this.#member.client.signal);
  }

  /**
   * Notes how a Work's objects stand, and gives their statuses back with the causes that are known. Undefined where
   * the first report after a restart has to wait for a survey, since it would take back a cause that still holds.
   */
  explain({ name, hash }: Version, statuses: readonly ManifestStatus[]): readonly ManifestStatus[] | undefined {
    const refs = statuses.filter((each) => this.#isUnwell(each)).map(reportedRef);
    const unwell = new Map(refs.map((ref) => [identityOf(ref), ref]));
    const known = this.#works.get(name);
    const isInherited = this.#inherited.get(name) === hash;
    const before = known?.hash === hash ? known.suspects : new Map();
    const suspects = nextSuspects(before, unwell, Date.now(), isInherited ? 0 : undefined);
    if (suspects.size > 0) this.#works.set(name, { hash, suspects });
    else this.#works.delete(name);

    const unread = [...suspects.values()].filter(({ dueMs }) => dueMs !== undefined);
    for (const { ref, dueMs = 0 } of unread)
      this.#controller.addAfter(ref.namespace ?? "", Math.max(dueMs - Date.now(), SURVEY.gapMs));
    if (isInherited && unread.length > 0) return undefined;
    this.#inherited.delete(name);
    if (unwell.size === 0) return statuses;
    let room = MAX_EXPLAINED;
    return statuses.map((each) => {
      const identity = identityOf(reportedRef(each));
      const causes = (unwell.has(identity) && suspects.get(identity)?.causes) || [];
      return causes.length > 0 && room-- > 0 ? { ...each, causes: [...causes] } : each;
    });
  }

  forget(work: string): void {
    this.#works.delete(work);
    this.#inherited.delete(work);
  }

  /** Reads one workload's pods now, as before a failed hook is deleted. It never rejects. */
  async causesOf(ref: ObjectRef): Promise<Cause[]> {
    return (await this.#survey(ref.namespace ?? "", [ref]))?.[0] ?? [];
  }

  /** Until its controller has seen a workload, its pods are those of an earlier spec, or there are none. */
  #isUnwell(reported: ManifestStatus): boolean {
    const { health, observed, status = {} } = reported;
    if (health === "Healthy" || observed === false || Object.keys(status).length === 0) return false;
    return this.#member.interpreter.rulesOf(reportedRef(reported)).hasPods === true;
  }

  /** The causes of each, in order. Undefined where the API server fails. */
  async #survey(namespace: string, refs: readonly ObjectRef[]): Promise<Cause[][] | undefined> {
    const { client, log, interpreter, watches, discovery } = this.#member;
    const found = refs.map((ref) => ({ live: watches.peek(ref), rules: interpreter.rulesOf(ref) }));
    const workloads = found.flatMap(({ live, rules }) => (live?.pods ? { live, rules } : []));
    if (workloads.length === 0) return refs.map(() => []);
    try {
      const causes = await survey(client.until(AbortSignal.timeout(SURVEY.timeoutMs)), namespace, workloads, discovery);
      surveys.inc({ result: "ok" });
      return found.map(({ live }) => causes.get(live?.metadata.uid ?? "") ?? []);
    } catch (error) {
      surveys.inc({ result: "error" });
      log.debug({ namespace, error: messageOf(error) }, "cannot read pods for their causes");
      return undefined;
    }
  }

  #suspectsIn(namespace: string): { work: string; suspect: Suspect }[] {
    return [...this.#works].flatMap(([work, { suspects }]) =>
      [...suspects.values()]
        .filter(({ ref, wellSinceMs }) => ref.namespace === namespace && wellSinceMs === undefined)
        .map((suspect) => ({ work, suspect })),
    );
  }

  async #reconcile(namespace: string): Promise<Requeue | undefined> {
    const due = this.#suspectsIn(namespace).filter(({ suspect }) => (suspect.dueMs ?? 0) <= Date.now());
    const refs = due.map(({ suspect }) => suspect.ref);
    const found = await this.#survey(namespace, refs);
    let calm = (this.#calm.get(namespace) ?? 0) + 1;
    for (const [at, { work, suspect }] of due.entries()) {
      // A failed reading changes nothing.
      const causes = found?.[at] ?? suspect.causes;
      const isNews = !jsonEqual(causes, suspect.causes);
      if (isNews || suspect.dueMs !== undefined) calm = 1;
      suspect.causes = causes;
      suspect.dueMs = undefined;
      if (isNews || this.#inherited.has(work)) this.onChange(work);
    }

    const left = this.#suspectsIn(namespace);
    this.#calm.delete(namespace);
    if (left.length === 0) return undefined;
    this.#calm.set(namespace, calm);
    const firstDueMs = left.reduce((first, { suspect }) => Math.min(first, suspect.dueMs ?? Infinity), Infinity);
    return { afterMs: Math.max(Math.min(backoffMs(SURVEY.every, calm), firstDueMs - Date.now()), SURVEY.gapMs) };
  }
}
