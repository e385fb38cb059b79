/** This folder tells the hub how loaded a delivered workload is, for its FederatedHPA. It reads only when asked. */

import type { MetricSpec } from "../../../kube/api/autoscaling.ts";
import { PODS } from "../../../kube/client/builtin.ts";
import { messageOf, truncate } from "../../../kube/meta/errors.ts";
import { parseJson } from "../../../kube/meta/json.ts";
import type { LoadAnswer, LoadQuestion, MetricReading } from "../../../proto/towline/v1/load.ts";
import { entryFor } from "../../store/record.ts";
import type { CallContext } from "../answer.ts";
import { descentFrom, likelyPods, NotDelivered, toPodLog } from "../pods.ts";
import { MetricSources } from "./sources.ts";
import { factsOf, type PodFacts, tally } from "./tally.ts";

const MAX_PROBLEM_LENGTH = 300;
const NOTHING: MetricReading = { problem: "", value: 0, measured: undefined, unready: undefined, missing: undefined };

async function read(sources: MetricSources, metric: MetricSpec, pods: readonly PodFacts[]): Promise<MetricReading> {
  if (metric.object) return { ...NOTHING, value: await sources.ofObject(metric.object) };
  if (metric.external) return { ...NOTHING, value: await sources.external(metric.external) };
  // An adapter answers 404 where no pod has a sample.
  if (pods.every(({ isPending }) => isPending)) return tally(metric, pods, new Map(), Date.now());
  const resource = metric.resource ?? metric.containerResource;
  const samples = resource
    ? await sources.usage(resource.name, metric.containerResource?.container)
    : metric.pods && (await sources.ofPods(metric.pods));
  if (!samples) throw new Error("the agent does not know this type of metric; upgrade it");
  return tally(metric, pods, samples, Date.now());
}

export async function measureLoad(member: CallContext, question: LoadQuestion): Promise<LoadAnswer> {
  if (!member.allows.workloadMetrics) {
    throw new Error("its admin has turned metrics off (the agent's --no-workload-metrics, or workloadMetrics.enabled)");
  }
  const work = member.store.get(question.workName);
  const workload = work && entryFor(work, question.identity);
  if (!workload?.uid || !workload.namespace) throw new NotDelivered();

  const { namespace } = workload;
  const selection = await likelyPods(member, workload);
  const isOwn = descentFrom(member, workload);
  const pods: PodFacts[] = [];
  for await (const { items } of member.client.pages(PODS, { namespace, ...selection })) {
    for (const pod of items) {
      const facts = factsOf(pod);
      if (facts && (await isOwn(toPodLog(pod, "")))) pods.push(facts);
    }
  }

  const sources = new MetricSources(member, namespace, selection.labelSelector);
  const failed = (error: unknown): MetricReading => ({
    ...NOTHING,
    problem: truncate(messageOf(error), MAX_PROBLEM_LENGTH),
  });
  const metrics = parseJson<MetricSpec[]>(question.metricsJson);
  const readings = await Promise.all(metrics.map((metric) => read(sources, metric, pods).catch(failed)));
  return { pods: pods.length, readyPods: pods.filter(({ isReady }) => isReady).length, readings };
}
