import { Readable, type Writable } from "node:stream";
import type { Client as Channel } from "@grpc/grpc-js";
import { type DiffBundleRequest, type DiffBundleResponse, InspectServiceService } from "../proto/towline/v1/inspect.ts";
import { answersOf } from "./calls.ts";
import type { BundleDiffRequest, Client } from "./types.ts";

/** Well under the hub's limit for one message. */
const PART_BYTES = 2 ** 20;

function* messagesOf({ bundle, policy, clusters = [], manifests }: BundleDiffRequest): Generator<DiffBundleRequest> {
  const blank = { bundleJson: "", policyJson: "", clusters: [], manifestsPart: Buffer.alloc(0) };
  const policyJson = policy ? JSON.stringify(policy) : "";
  yield { ...blank, bundleJson: JSON.stringify(bundle), policyJson, clusters: [...clusters] };
  const bytes = Buffer.from(manifests.map((each) => `${JSON.stringify(each)}\n`).join(""));
  for (let at = 0; at < bytes.length; at += PART_BYTES) {
    yield { ...blank, manifestsPart: bytes.subarray(at, at + PART_BYTES) };
  }
}

/** InspectService.DiffBundle, in terms of manifests. */
export function diffBundle(channel: Channel): Client["diffBundle"] {
  const { path, requestSerialize, responseDeserialize } = InspectServiceService.diffBundle;
  return async function* (request, { signal, timeoutMs = Number.POSITIVE_INFINITY } = {}) {
    signal?.throwIfAborted();
    const options = { deadline: Date.now() + timeoutMs };
    const call = channel.makeBidiStreamRequest(path, requestSerialize, responseDeserialize, options);
    Readable.from(messagesOf(request)).pipe<Writable>(call);
    for await (const { answer } of answersOf<DiffBundleResponse>(call, signal)) if (answer) yield answer;
  };
}
