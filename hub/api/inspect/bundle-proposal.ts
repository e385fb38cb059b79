import { status } from "@grpc/grpc-js";
import { type Content, MAX_CONTENT_BYTES, MAX_CONTENT_OBJECTS, toContent } from "../../../kube/api/content.ts";
import { isObject } from "../../../kube/meta/json.ts";
import type { Manifest } from "../../../kube/meta/objects.ts";
import type { DiffBundleRequest } from "../../../proto/towline/v1/inspect.ts";
import { isBundle } from "../../model/bundle.ts";
import { isPolicy } from "../../plan/forecast.ts";
import { Refusal } from "../../server/handlers.ts";
import type { Uses } from "../../state/state.ts";
import type { DiffInput } from "./diff.ts";
import { parseObject, readProposals } from "./proposal.ts";

/** Reads what InspectService.DiffBundle is sent. */

type Messages = AsyncIterator<DiffBundleRequest>;

async function readContent(messages: Messages): Promise<Content> {
  const tooMuch = (what: string): Refusal => new Refusal(status.RESOURCE_EXHAUSTED, `a Bundle holds at most ${what}`);
  const parts: Buffer[] = [];
  let bytes = 0;
  for (let next = await messages.next(); !next.done; next = await messages.next()) {
    const part = next.value.manifestsPart;
    if (part.length === 0)
      throw new Refusal(status.INVALID_ARGUMENT, "each message but the first needs manifests_part");
    bytes += part.length;
    // Each manifest has a line feed.
    if (bytes > MAX_CONTENT_BYTES + MAX_CONTENT_OBJECTS) throw tooMuch(`${MAX_CONTENT_BYTES / 2 ** 20} MiB`);
    parts.push(part);
  }
  const lines = Buffer.concat(parts)
    .toString()
    .trimEnd()
    .split("\n", MAX_CONTENT_OBJECTS + 1);
  if (lines.length > MAX_CONTENT_OBJECTS) throw tooMuch(`${MAX_CONTENT_OBJECTS} objects`);
  return toContent(lines.map(parseObject));
}

/** The manifests are read only once the caller has been found to have the right to apply the Bundle. */
export async function readBundleInput(hub: Uses<"discovery" | "interpreter">, messages: Messages): Promise<DiffInput> {
  const {
    bundleJson = "",
    policyJson = "",
    clusters = [],
  }: Partial<DiffBundleRequest> = (await messages.next()).value ?? {};
  const objectsJson = [bundleJson, ...(policyJson ? [policyJson] : [])].map((json) => Buffer.from(json));
  const proposals = readProposals(hub, { objectsJson, namespace: "" }).map((each) => ({ ...each, isWhole: true }));
  const [bundle, policy] = proposals.map(({ object }) => object) as [Manifest, Manifest?];
  const { spec } = bundle;
  if (!isBundle(bundle) || !isObject(spec) || (policy && !isPolicy(policy))) {
    throw new Refusal(
      status.INVALID_ARGUMENT,
      "bundle_json must be a Bundle or ClusterBundle, and policy_json a policy",
    );
  }
  return {
    proposals,
    clusters,
    async readContent() {
      const content = await readContent(messages);
      bundle.spec = { ...spec, manifests: undefined, content: content.hash };
      return content;
    },
  };
}
