import { type ServerDuplexStream, type ServerUnaryCall, status } from "@grpc/grpc-js";
import { AUTOSCALERS } from "../../../kube/api/autoscaling.ts";
import { bindingsIn } from "../../../kube/api/binding.ts";
import { MULTI_CLUSTER_SERVICES } from "../../../kube/api/multi-cluster-service.ts";
import { hasStatus, isRejection, messageOf } from "../../../kube/meta/errors.ts";
import { jsonEqual } from "../../../kube/meta/json.ts";
import type { StringMap } from "../../../kube/meta/objects.ts";
import { unlessAborted } from "../../../kube/meta/timing.ts";
import type {
  DiffBundleRequest,
  DiffBundleResponse,
  DiffResponse,
  ExplainRequest,
  ExplainResponse,
  InspectServiceServer,
} from "../../../proto/towline/v1/inspect.ts";
import type { Template } from "../../model/template.ts";
import { versionIn } from "../../plan/match.ts";
import type { PlannedBinding } from "../../plan/model.ts";
import { selectedInVain } from "../../plan/never-propagated.ts";
import { planTemplate } from "../../plan/plan.ts";
import { access } from "../../server/callers.ts";
import { paced, pacedStream, Refusal, type Responder, unary } from "../../server/handlers.ts";
import type { Catalog } from "../../state/catalog.ts";
import { Inquiry } from "../../state/estimates.ts";
import type { Io } from "../../state/state.ts";
import { DIFF_TIMEOUT_MS } from "../../timings.ts";
import { lookHandler } from "../look/handler.ts";
import { sightOf } from "../sight.ts";
import { isFoo } from "../status/foos.ts";
import { workloadView } from "../status/workloads.ts";
import { readBundleInput } from "./bundle-proposal.ts";
import { checkupHandler } from "./checkup.ts";
import { type DiffInput, diff } from "./diff.ts";
import { explain } from "./explain.ts";
import { explainFoo } from "./foos.ts";
import { logsHandler } from "./logs.ts";
import { authorizeTemplate, type InspectContext, notFound, readTemplate, requireCatalog } from "./lookup.ts";
import { manifestHandler } from "./manifest.ts";
import { sharingWarnings } from "./multi-cluster-service.ts";
import { orphansHandler } from "./orphans.ts";
import { promoteHandler } from "./promote.ts";
import { readProposals } from "./proposal.ts";
import { revisionsHandler } from "./revisions.ts";
import { withRoom } from "./room.ts";
import { scalersOf } from "./scalers.ts";
import { sharingOf } from "./sharing.ts";

const MAX_DIFFS = 4;

/** Only the leader sees a write fail, so any replica finds out by a dry run why a binding cannot be stored. */
async function bindingRefusal(
  { client }: Io,
  catalog: Catalog,
  template: Template,
  { namespace, name, spec, annotations }: PlannedBinding,
): Promise<string | undefined> {
  const current = catalog.bindingOf(template.identity);
  if (jsonEqual(spec, current?.spec)) return undefined;
  const metadata = {
    ...current?.metadata,
    namespace,
    name,
    annotations: { ...current?.metadata.annotations, ...annotations } as StringMap,
  };
  try {
    await client.dryRun().store(catalog.bindings.cacheFor(namespace).resource, { metadata, spec });
    return undefined;
  } catch (error) {
    return isRejection(error) || hasStatus(error, 403)
      ? `The hub cannot store its binding: ${messageOf(error)}`
      : undefined;
  }
}

/**
 * This folder serves the calls that need more than the caches: they read the hub's API server, run the planner, or ask
 * an agent. Each call has a file, and removals.ts is RemovalService.
 */
export function inspectService(hub: InspectContext): InspectServiceServer {
  const { callers } = hub;

  const answerExplain = async (call: ServerUnaryCall<ExplainRequest, ExplainResponse>): Promise<ExplainResponse> => {
    const user = await callers.authenticate(call);
    const { ref } = call.request;
    if (!ref) throw new Refusal(status.INVALID_ARGUMENT, "ref is required");
    if (isFoo(ref)) return explainFoo(hub, user, ref);
    const catalog = requireCatalog(hub);
    const { resource, name } = await authorizeTemplate(hub, user, ref, bindingsIn);

    const found = await readTemplate(hub, resource, name);
    if (!found) throw notFound(hub, { ...resource, ...name }, "does not exist on the hub");
    // Members get the version that the policy names.
    const before = catalog.bindingOf(found.identity);
    const first = planTemplate(catalog, found);
    const apiVersion = versionIn(first.match) ?? before?.spec.resource.apiVersion;
    const other = apiVersion && apiVersion !== found.apiVersion && hub.discovery.find({ apiVersion, kind: found.kind });
    const template = (other && (await readTemplate(hub, other, name))) || found;
    const inquiry = new Inquiry(template.identity, true);
    const plan = await catalog.estimates.settle(inquiry, () => planTemplate(catalog, template));
    const answer = explain(catalog, template, plan, before && workloadView(hub, catalog, before).placements);
    const scalers = scalersOf(catalog, template.identity);
    const seesScalers = access("get", AUTOSCALERS, { namespace: name.namespace });
    if (scalers.length > 0 && (await callers.may(user, seesScalers))) answer.scaledBy = scalers;
    answer.shared = await sharingOf(hub, template, () => sightOf(hub, callers, user));
    const unshared = sharingWarnings(catalog, template);
    const seesSharing = access("get", MULTI_CLUSTER_SERVICES, { namespace: name.namespace });
    if (unshared.length > 0 && (await callers.may(user, seesSharing))) answer.warnings.unshift(...unshared);
    answer.clusters = withRoom(answer.clusters, inquiry);
    const vain = selectedInVain(catalog, template, plan, () => catalog.policiesAimedAt(template));
    if (vain) answer.warnings.unshift(vain.message);
    const refusal = answer.pending && plan.binding && (await bindingRefusal(hub, catalog, template, plan.binding));
    return refusal ? { ...answer, blockers: [refusal, ...answer.blockers] } : answer;
  };

  let diffs = 0;
  const runDiff = async (
    call: Parameters<typeof callers.authenticate>[0],
    { signal, send }: Responder<DiffResponse>,
    read: () => DiffInput | Promise<DiffInput>,
  ): Promise<void> => {
    const user = await callers.authenticate(call);
    const catalog = requireCatalog(hub);
    if (diffs >= MAX_DIFFS) throw new Refusal(status.RESOURCE_EXHAUSTED, `${MAX_DIFFS} diffs are running; try again`);
    const late = new AbortController();
    const tooLong = new Refusal(status.DEADLINE_EXCEEDED, `a diff may take at most ${DIFF_TIMEOUT_MS / 1000} s`);
    const timer = setTimeout(() => late.abort(tooLong), DIFF_TIMEOUT_MS);
    const client = hub.client.until(AbortSignal.any([signal, late.signal]));
    diffs++;
    try {
      const run = async (): Promise<void> => diff({ hub: { ...hub, client }, catalog, send }, user, await read());
      await unlessAborted(run(), client.signal);
    } finally {
      diffs--;
      clearTimeout(timer);
    }
  };

  return {
    explain: unary(hub.log, answerExplain),
    getManifest: manifestHandler(hub),
    compareRevisions: revisionsHandler(hub),
    diff: pacedStream(hub.log, (call, responder) =>
      runDiff(call, responder, () => ({ proposals: readProposals(hub, call.request) })),
    ),
    diffBundle: paced<ServerDuplexStream<DiffBundleRequest, DiffBundleResponse>, DiffBundleResponse>(
      hub.log,
      (call, { signal, send }) =>
        runDiff(call, { signal, send: (answer) => send({ answer }) }, () =>
          // The default iterator would destroy the call at the end of its requests, before any answer.
          readBundleInput(hub, call.iterator({ destroyOnReturn: false })),
        ),
    ),
    logs: logsHandler(hub),
    look: lookHandler(hub),
    orphans: orphansHandler(hub),
    promote: promoteHandler(hub),
    checkup: checkupHandler(hub),
  };
}
