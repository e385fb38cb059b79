import type { Orphan, OrphansAnswer, OrphansQuestion } from "../../proto/towline/v1/agent.ts";
import { versionOf } from "../store/admit.ts";
import type { StoredWork } from "../store/record.ts";
import { specOf } from "../store/record.ts";
import type { CallContext } from "./answer.ts";

/** An answer is sent once it names this many Works and objects. */
const ANSWER_NAMES = 500;

export function describeOrphan(work: StoredWork): Orphan {
  return {
    name: work.name,
    version: versionOf(work),
    objects: work.inventory.map(({ apiVersion, kind, namespace = "", name }) => ({
      apiVersion,
      kind,
      namespace,
      name,
    })),
    preserved: Boolean(specOf(work).preserveResourcesOnDeletion),
    retainedBecause: work.retainedBecause ?? "",
  };
}

export async function sendOrphans(
  { listOrphans }: CallContext,
  _: OrphansQuestion,
  send: (answer: OrphansAnswer) => Promise<void>,
): Promise<void> {
  const works = listOrphans();
  const orphans: Orphan[] = [];
  let names = 0;
  for (const work of works) {
    orphans.push(describeOrphan(work));
    names += 1 + work.inventory.length;
    if (names < ANSWER_NAMES && work !== works.at(-1)) continue;
    names = 0;
    await send({ orphans: orphans.splice(0) });
  }
}
