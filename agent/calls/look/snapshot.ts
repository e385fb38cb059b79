/** This folder shows the hub what it delivered: the objects, and their pods, events and usage. It caches none of them. */

import { EVENTS, PODS } from "../../../kube/client/builtin.ts";
import type { Selection } from "../../../kube/client/client.ts";
import type { Resource } from "../../../kube/client/resources.ts";
import { hasStatus } from "../../../kube/meta/errors.ts";
import { dig } from "../../../kube/meta/json.ts";
import { keyOf, type Manifest, nameOfKey, splitIdentity } from "../../../kube/meta/objects.ts";
import { forEachOrThrow } from "../../../kube/meta/timing.ts";
import { type LookQuestion, Subject } from "../../../proto/towline/v1/look.ts";
import type { CallContext } from "../answer.ts";
import { Answers, type Send } from "./answers.ts";
import { type Delivered, deliveredIn, Lineage } from "./lineage.ts";
import { redactedJson } from "./redact.ts";

const POD_METRICS: Resource<Manifest> = { ...PODS, apiVersion: "metrics.k8s.io/v1beta1", kind: "PodMetrics" };
const PARALLEL_READS = 8;
/** With more, one list of the whole cluster takes the place of a list for each. */
const MAX_SEPARATE_NAMESPACES = 10;

/** One reading of the cluster, against what was delivered when it began. */
export interface Pass {
  readonly member: CallContext;
  readonly delivered: Delivered;
  readonly resource: Resource<Manifest>;
  readonly selections: readonly Selection[];
  readonly lineage: Lineage;
  readonly answers: Answers;
  /** Those of the pods or events that the question is about. */
  keep(objects: readonly Manifest[]): Promise<Manifest[]>;
}

export function startPass(member: CallContext, question: LookQuestion, send: Send): Pass {
  if (!member.allows.inspect) {
    throw new Error("inspection is turned off in this cluster (the agent's --no-inspect, or inspect.enabled)");
  }
  const { subject, labelSelector, fieldSelector } = question;
  const delivered = deliveredIn(member.store.list(), question);
  const lineage = new Lineage(member, delivered, question.identity);
  const namespaces = new Set(question.namespaces);
  const scopes = namespaces.size > MAX_SEPARATE_NAMESPACES ? [undefined] : [...namespaces];
  const withOutput = question.withOutput && member.allows.logs;
  const isEvents = subject === Subject.SUBJECT_EVENTS;
  const belongs = async (object: Manifest): Promise<boolean> => {
    const { namespace = "" } = object.metadata;
    if (!namespaces.has(namespace)) return false;
    if (!isEvents) return lineage.includes(object);
    const of = (field: string): string => String(dig(object, "involvedObject", field) ?? "");
    const about = { apiVersion: of("apiVersion"), kind: of("kind"), name: of("name"), uid: of("uid") };
    return about.uid !== "" && lineage.reaches(about, namespace);
  };
  return {
    member,
    delivered,
    lineage,
    resource: isEvents ? EVENTS : PODS,
    selections: scopes.map((namespace) => ({ namespace, labelSelector, fieldSelector })),
    answers: new Answers(send, (object) => redactedJson(member.interpreter, object, withOutput)),
    async keep(objects) {
      const kept = new Set<Manifest>();
      await forEachOrThrow(objects, PARALLEL_READS, async (object) => (await belongs(object)) && kept.add(object));
      return objects.filter((object) => kept.has(object));
    },
  };
}

/** Gives `take` each pod or event in question, a page at a time. Resolves with each selection's version. */
export async function listEach(pass: Pass, take: (object: Manifest) => unknown): Promise<Map<Selection, string>> {
  const versions = new Map<Selection, string>();
  for (const selection of pass.selections) {
    for await (const { items, metadata } of pass.member.client.pages(pass.resource, selection)) {
      versions.set(selection, metadata.resourceVersion);
      for (const object of await pass.keep(items)) await take(object);
    }
  }
  return versions;
}

/** PodMetrics have no owners, so the pods say which of them to send. */
async function addUsage(pass: Pass): Promise<void> {
  const pods = new Set<string>();
  await listEach(pass, ({ metadata }) => pods.add(keyOf(metadata)));
  try {
    for (const { namespace, labelSelector } of pass.selections) {
      for await (const { items } of pass.member.client.pages(POD_METRICS, { namespace, labelSelector })) {
        for (const usage of items) if (pods.has(keyOf(usage.metadata))) await pass.answers.add(usage);
      }
    }
  } catch (cause) {
    if (hasStatus(cause, 404)) throw new Error("this cluster has no metrics API; install metrics-server there");
    throw new Error("cannot read the metrics API", { cause });
  }
}

async function addObject({ member, lineage, answers }: Pass, identity: string): Promise<void> {
  const { groupKind, key } = splitIdentity(identity);
  const [resource] = member.discovery.versionsOf(groupKind);
  const object = resource && (await member.client.get(resource, nameOfKey(key)));
  if (object && (await lineage.includes(object))) await answers.add(object);
}

export async function sendSnapshot(member: CallContext, question: LookQuestion, send: Send): Promise<void> {
  const pass = startPass(member, question, send);
  switch (question.subject) {
    case Subject.SUBJECT_PODS:
    case Subject.SUBJECT_EVENTS:
      await listEach(pass, (object) => pass.answers.add(object));
      break;
    case Subject.SUBJECT_USAGE:
      await addUsage(pass);
      break;
    case Subject.SUBJECT_OBJECT:
      await addObject(pass, question.identity);
      break;
    default:
      throw new Error("the agent does not know this subject; upgrade it");
  }
  await pass.answers.endSnapshot();
}
