import { type handleServerStreamingCall, status } from "@grpc/grpc-js";
import { bindingsIn } from "../../../kube/api/binding.ts";
import { compareText, describe, groupKind, identityOf, type ObjectRef } from "../../../kube/meta/objects.ts";
import type { LogsRequest, LogsResponse } from "../../../proto/towline/v1/inspect.ts";
import { isBundle } from "../../model/bundle.ts";
import { customaryBindingName } from "../../model/names.ts";
import type { WorkEntry } from "../../model/work.ts";
import { access } from "../../server/callers.ts";
import { pacedStream, Refusal } from "../../server/handlers.ts";
import type { Uses } from "../../state/state.ts";
import { sightOf } from "../sight.ts";
import { checkName, type InspectContext, notFound, requireCatalog, resourceOf } from "./lookup.ts";

/** Clusters being read through one replica, for all callers. Each holds up to 256 KiB for a reader that is behind. */
const MAX_READS = 1_000;
const CONTAINER_NAME = /^[a-z0-9-]{0,63}$/;

function workloadOf(hub: Uses<"discovery">, { ref, object, container, sinceSeconds }: LogsRequest): ObjectRef {
  const invalid = (why: string): Refusal => new Refusal(status.INVALID_ARGUMENT, why);
  if (!ref) throw invalid("ref is required");
  if (!CONTAINER_NAME.test(container)) throw invalid(`"${container}" cannot be a container's name`);
  if (sinceSeconds === 0) throw invalid("since_seconds must be above zero");
  const resource = resourceOf(hub, ref);
  if (object && !isBundle(resource)) throw invalid(`only a Bundle holds other objects, and a ${resource.kind} is none`);
  if (!resource.namespaced && !isBundle(resource)) throw invalid(`a ${resource.kind} has no logs`);
  return { apiVersion: resource.apiVersion, kind: resource.kind, ...checkName(resource, ref) };
}

/** Each cluster to ask, with the name of its Work. */
function targetsOf(works: [string, WorkEntry][], workload: ObjectRef, wanted: readonly string[]): [string, string][] {
  const placed = works.map(([cluster]) => cluster);
  const stranger = wanted.find((cluster) => !placed.includes(cluster));
  if (stranger !== undefined) {
    const why = `${describe(workload)} is not placed in "${stranger}", only in ${placed.join(", ")}`;
    throw new Refusal(status.NOT_FOUND, why);
  }
  return works
    .filter(([cluster]) => wanted.length === 0 || wanted.includes(cluster))
    .map(([cluster, work]) => [cluster, work.metadata.name]);
}

function splitLines(text: Buffer): Buffer[] {
  const lines: Buffer[] = [];
  for (let start = 0; start < text.length; ) {
    const feed = text.indexOf(0x0a, start);
    const end = feed < 0 ? text.length : feed;
    lines.push(text.subarray(start, end));
    start = end + 1;
  }
  return lines;
}

/** InspectService.Logs. A cluster that fails says so in a response, and the others go on. */
export function logsHandler(hub: InspectContext): handleServerStreamingCall<LogsRequest, LogsResponse> {
  const { callers, agents } = hub;
  let reads = 0;
  return pacedStream(hub.log, async (call, { send, signal }) => {
    const user = await callers.authenticate(call);
    const catalog = requireCatalog(hub);
    const workload = workloadOf(hub, call.request);
    const identity = identityOf(workload);
    const name = catalog.bindingOf(identity)?.metadata.name ?? customaryBindingName(workload);
    const bindings = bindingsIn(workload.namespace);
    const right = { ...access("get", bindings, { namespace: workload.namespace, name }), subresource: "log" };
    await callers.require(user, right);

    const { clusters, object, follow, container, tailLines, sinceSeconds } = call.request;
    if (catalog.worksOf(identity).size === 0) throw notFound(hub, workload, "is not placed in any cluster");
    const sight = await sightOf(hub, callers, user);
    const isShown = ([cluster]: [string, unknown]): boolean => sight.shows(workload.namespace, cluster);
    const works = [...catalog.worksOf(identity)].filter(isShown).sort(([a], [b]) => compareText(a, b));
    if (works.length === 0) throw notFound(hub, workload, "is not placed in any of your clusters");
    const targets = targetsOf(works, workload, clusters);
    if (reads + targets.length > MAX_READS) {
      throw new Refusal(status.RESOURCE_EXHAUSTED, `a hub replica reads at most ${MAX_READS} clusters' logs at once`);
    }
    const subject = {
      identity: isBundle(workload) ? "" : identity,
      only: object ? `${groupKind(object)}/${object.name}` : "",
    };
    const read = async ([cluster, workName]: [string, string]): Promise<void> => {
      const question = { workName, ...subject, follow, container, tailLines, sinceSeconds };
      try {
        for await (const { text, ...source } of agents.ask(cluster, "logs", question, signal)) {
          if (!sight.shows(workload.namespace, cluster)) {
            throw new Refusal(status.PERMISSION_DENIED, "this is no longer one of your clusters");
          }
          await send({ ...source, cluster, lines: splitLines(text) });
        }
      } catch (error) {
        if (!(error instanceof Refusal)) throw error;
        await send({ cluster, pod: "", container: "", lines: [], error: error.message });
      }
    };
    reads += targets.length;
    try {
      await Promise.race([
        Promise.all(targets.map(read)),
        callers.keepChecking(call, [right, ...sight.rights], signal),
      ]);
    } finally {
      reads -= targets.length;
    }
  });
}
