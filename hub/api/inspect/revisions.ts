import { type handleUnaryCall, status } from "@grpc/grpc-js";
import { rolloutsIn } from "../../../kube/api/rollout.ts";
import { describe, refOf } from "../../../kube/meta/objects.ts";
import type {
  CompareRevisionsRequest,
  CompareRevisionsResponse,
  RevisionChange,
} from "../../../proto/towline/v1/inspect.ts";
import { type Source, unpack } from "../../model/revision.ts";
import type { Template } from "../../model/template.ts";
import { access } from "../../server/callers.ts";
import { Refusal, unary } from "../../server/handlers.ts";
import { sightOf } from "../sight.ts";
import { refView } from "../status/parts.ts";
import { authorizeTemplate, type InspectContext, notFound, readTemplate, requireCatalog } from "./lookup.ts";
import {
  changesBetween,
  type PartChange,
  type RevisionHub,
  type RevisionPart,
  withLaterConfig,
} from "./revision-parts.ts";

/** InspectService.CompareRevisions. Revisions lie in the hub's own Secrets, so no user can read them otherwise. */

const MAX_CHANGES = 50;
/** No further change is added once the answer has this many characters. */
const MAX_LENGTH = 2 ** 20;

/** What the caller may learn of an object other than the template. */
export interface Viewer {
  seesCluster(name: string): boolean;
  mayGet(ref: RevisionPart["ref"]): Promise<boolean>;
}

async function changeView({ role, ref, before, after }: PartChange, viewer: Viewer): Promise<RevisionChange> {
  const isAllowed = role === "template" || role === "cluster" || (await viewer.mayGet(ref));
  const jsonOf = (part: RevisionPart | undefined): string | undefined => (part ? JSON.stringify(part.shown()) : "");
  const [beforeJson, afterJson] = isAllowed ? [jsonOf(before), jsonOf(after)] : [];
  const summary = { ref: refView(ref), added: !before, removed: !after };
  if (beforeJson !== undefined && afterJson !== undefined) return { ...summary, beforeJson, afterJson, withheld: "" };
  const unshown =
    role === "override" ? "It can select Secrets, and may hold their values." : "That version is no longer kept.";
  return { ...summary, beforeJson: "", afterJson: "", withheld: isAllowed ? unshown : "You may not read it." };
}

export async function compareRevisions(
  hub: RevisionHub,
  template: Template,
  { from, to }: Pick<CompareRevisionsRequest, "from" | "to">,
  viewer: Viewer,
): Promise<CompareRevisionsResponse> {
  const title = describe(refOf(template));
  const sourceOf = (wanted: number): Source => {
    const source = unpack(hub.rollouts.revisionsOf(template.identity).find(({ number }) => number === wanted));
    if (!source) throw new Refusal(status.NOT_FOUND, `the hub keeps no revision ${wanted} of ${title}`);
    return withLaterConfig(hub, template, wanted, source);
  };
  const [before, after] = [sourceOf(from), sourceOf(to)];
  const all = changesBetween(hub, template, before, after);
  if (!all) throw new Refusal(status.FAILED_PRECONDITION, `the hub does not have the content of ${title}`);

  const visible = all.filter(({ role, ref }) => role !== "cluster" || viewer.seesCluster(ref.name));
  const changes: RevisionChange[] = [];
  let length = 0;
  for (const change of visible.slice(0, MAX_CHANGES)) {
    if (length > MAX_LENGTH) break;
    const view = await changeView(change, viewer);
    length += view.beforeJson.length + view.afterJson.length;
    changes.push(view);
  }
  return { changes, omitted: visible.length - changes.length, found: "found" in before || "found" in after };
}

export function revisionsHandler(
  hub: InspectContext,
): handleUnaryCall<CompareRevisionsRequest, CompareRevisionsResponse> {
  const { callers } = hub;
  return unary(hub.log, async (call) => {
    const user = await callers.authenticate(call);
    const { ref } = call.request;
    if (!ref) throw new Refusal(status.INVALID_ARGUMENT, "ref is required");
    const catalog = requireCatalog(hub);
    const { resource, name } = await authorizeTemplate(hub, user, ref, rolloutsIn);

    const template = await readTemplate(hub, resource, name);
    if (!template) throw notFound(hub, { ...resource, ...name }, "does not exist on the hub");
    const sight = await sightOf(hub, callers, user);
    return compareRevisions(catalog, template, call.request, {
      seesCluster: (cluster) => sight.shows(name.namespace, cluster),
      async mayGet(other) {
        const served = hub.discovery.find(other);
        return served !== undefined && callers.may(user, access("get", served, other));
      },
    });
  });
}
