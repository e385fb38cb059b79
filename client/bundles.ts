import { once } from "node:events";
import { setImmediate as nextTurn } from "node:timers/promises";
import { type Client as Channel, type ServiceError, status } from "@grpc/grpc-js";
import { ContentError, inBatches, packBlob, unpackContent } from "../kube/api/blobs.ts";
import { type Content, manifestTexts, toContent } from "../kube/api/content.ts";
import { type JsonObject, parseJson } from "../kube/meta/json.ts";
import { HubError } from "../kube/program/dial.ts";
import { BundleServiceService as BUNDLE, type UploadResponse } from "../proto/towline/v1/bundle.ts";
import { stream } from "./calls.ts";
import { type BundleName, type CallOptions, type Client, TowlineError, type Uploaded } from "./types.ts";

async function upload(
  channel: Channel,
  { namespace = "", name }: BundleName,
  { hash, blobs }: Content,
  { signal, timeoutMs = Number.POSITIVE_INFINITY }: CallOptions = {},
): Promise<Uploaded> {
  signal?.throwIfAborted();
  const { path, requestSerialize, responseDeserialize } = BUNDLE.upload;
  const options = { deadline: Date.now() + timeoutMs };
  const call = channel.makeBidiStreamRequest(path, requestSerialize, responseDeserialize, options);
  const ended = new AbortController();
  const cancel = (): void => call.cancel();
  call.on("error", () => {}).on("status", () => ended.abort());
  signal?.addEventListener("abort", cancel);
  let sentBytes = 0;
  const bytesOf = (wanted: string): Buffer => {
    const bytes = packBlob(blobs.get(wanted) ?? "");
    sentBytes += bytes.length;
    return bytes;
  };
  try {
    call.write({ content: { namespace, name, hash }, blobs: [] });
    for await (const { missing } of call as AsyncIterable<UploadResponse>) {
      if (missing.length === 0) return { hash, sentBytes };
      for (const batch of inBatches(missing, bytesOf)) {
        // Where the hub has ended the call, the outer loop gets its reason.
        if (ended.signal.aborted) break;
        if (!call.write({ content: undefined, blobs: batch }))
          await once(call, "drain", { signal: ended.signal }).catch(() => {});
        // Compressing takes time, and the hub drops a connection that stays silent.
        await nextTurn();
      }
    }
  } catch (error) {
    signal?.throwIfAborted();
    if (error instanceof ContentError) throw new TowlineError("INVALID_ARGUMENT", error.message);
    const { code, message } = new HubError(error as ServiceError);
    throw new TowlineError(status[code], message);
  } finally {
    signal?.removeEventListener("abort", cancel);
    cancel();
  }
  throw new TowlineError("UNAVAILABLE", "the hub ended the call before it had stored the content");
}

/** BundleService, in terms of manifests. */
export function bundleMethods(channel: Channel): Pick<Client, "uploadBundle" | "downloadBundle"> {
  return {
    uploadBundle: async ({ manifests, ...bundle }, options) =>
      upload(channel, bundle, toContent(manifests as readonly JsonObject[]), options),
    async downloadBundle({ namespace = "", name, hash }, options) {
      const blobs = new Map<string, Buffer>();
      for await (const answer of stream(channel, BUNDLE.download)({ content: { namespace, name, hash } }, options)) {
        for (const blob of answer.blobs) blobs.set(blob.hash, blob.gzip);
      }
      return manifestTexts(unpackContent({ hash, blobs })).map((text) => parseJson<JsonObject>(text));
    },
  };
}
