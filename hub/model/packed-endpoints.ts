import { deflateRawSync, inflateRawSync } from "node:zlib";
import type { Work, WorkSpec } from "../../kube/api/work.ts";
import { ENDPOINT_SLICES } from "../../kube/client/builtin.ts";
import { parseJson } from "../../kube/meta/json.ts";
import { isEndpointWork } from "./fairness.ts";

/**
 * An API server copies, checks and encodes every node of a Work several times in each write, and an endpoint has seven
 * nodes. So the hub stores a long list of endpoints as one compressed string. Its cache and its agents see only the list.
 */

type Stored = Pick<Work, "metadata" | "spec">;

/** A list up to this length costs less than the rest of its Work, and stays readable. */
const MAX_PLAIN_ENDPOINTS = 10;
/** About what a Work could hold as plain text. */
const MAX_UNPACKED_BYTES = 1536 * 1024;

/** Only of the Works that the hub makes for a slice. A user's own manifest is stored as it was written. */
function endpointsIn({ metadata, spec }: Stored): unknown {
  const manifests = isEndpointWork(metadata) ? spec.workload?.manifests : undefined;
  return manifests?.length === 1 && manifests[0]?.kind === ENDPOINT_SLICES.kind ? manifests[0].endpoints : undefined;
}

function withEndpoints(spec: WorkSpec, endpoints: unknown): WorkSpec {
  const manifests = spec.workload?.manifests?.map((slice) => ({ ...slice, endpoints }));
  return { ...spec, workload: { ...spec.workload, manifests } };
}

export function isWorthPacking(work: Stored): boolean {
  const endpoints = endpointsIn(work);
  return Array.isArray(endpoints) && endpoints.length > MAX_PLAIN_ENDPOINTS;
}

/** The spec to store for a Work that is worth packing. */
export function packedSpec(work: Stored): WorkSpec {
  return withEndpoints(work.spec, deflateRawSync(JSON.stringify(endpointsIn(work))).toString("base64"));
}

/** The spec that a stored Work stands for. A string that cannot be read stays, and counts as any malformed slice does. */
export function unpackedSpec(work: Stored): WorkSpec {
  const packed = endpointsIn(work);
  if (typeof packed !== "string") return work.spec;
  try {
    const json = inflateRawSync(Buffer.from(packed, "base64"), { maxOutputLength: MAX_UNPACKED_BYTES });
    return withEndpoints(work.spec, parseJson(json.toString()));
  } catch {
    return work.spec;
  }
}
