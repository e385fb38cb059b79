import { type ServerDuplexStream, status } from "@grpc/grpc-js";
import { ContentError, Gathering, inBatches, isBlobHash } from "../../../kube/api/blobs.ts";
import { BUNDLES, CLUSTER_BUNDLES } from "../../../kube/api/bundle.ts";
import { isSubdomain } from "../../../kube/api/names.ts";
import { NAMESPACES } from "../../../kube/client/builtin.ts";
import { identityOf } from "../../../kube/meta/objects.ts";
import { timeSlicer, unlessAborted } from "../../../kube/meta/timing.ts";
import type {
  BundleServiceServer,
  ContentName,
  UploadRequest,
  UploadResponse,
} from "../../../proto/towline/v1/bundle.ts";
import type { BundleTarget, ContentRef } from "../../model/content.ts";
import { access, type Callers, type User } from "../../server/callers.ts";
import { paced, pacedStream, Refusal, type Responder } from "../../server/handlers.ts";
import type { Uses } from "../../state/state.ts";
import { UPLOAD_SILENCE_MS } from "../../timings.ts";
import { requireRoom, UploadsUnderWay } from "./allowance.ts";

type Context = Uses<"contents" | "keepsTemplates"> & { readonly callers: Callers };
type Target = BundleTarget & ContentRef;
type UploadCall = ServerDuplexStream<UploadRequest, UploadResponse>;

function targetOf(content: ContentName | undefined): Target {
  const { namespace = "", name = "", hash = "" } = content ?? {};
  if (!isSubdomain(name) || (namespace !== "" && !isSubdomain(namespace)) || !isBlobHash(hash)) {
    throw new Refusal(status.INVALID_ARGUMENT, "content needs a Bundle's valid name, and a hash of 40 hex digits");
  }
  const target = { resource: namespace ? BUNDLES : CLUSTER_BUNDLES, namespace: namespace || undefined, name };
  return { ...target, hash, owner: identityOf({ ...target.resource, ...target }) };
}

/** The answers tell which blobs the Bundle holds, so the right to create others is not enough for one that exists. */
async function requireWriter({ client, callers, keepsTemplates }: Context, user: User, target: Target): Promise<void> {
  const { resource, namespace } = target;
  const update = access("update", resource, target);
  if (!(await callers.may(user, update)) && !(await callers.may(user, access("patch", resource, target)))) {
    await callers.require(user, access("create", resource, { namespace }));
    if (keepsTemplates && (await client.get(resource, target))) await callers.require(user, update);
  }
  if (namespace && !(await client.get(NAMESPACES, { name: namespace }))) {
    throw new Refusal(status.NOT_FOUND, `the hub has no namespace "${namespace}"`);
  }
}

/** Gives a function that resolves with the caller's next message. */
function reader(call: UploadCall, signal: AbortSignal): () => Promise<UploadRequest> {
  const requests: AsyncIterator<UploadRequest> = call.iterator({ destroyOnReturn: false });
  const silent = new AbortController();
  const until = AbortSignal.any([signal, silent.signal]);
  const tooSlow = `an upload may be silent for at most ${UPLOAD_SILENCE_MS / 1000} s`;
  return async () => {
    const timer = setTimeout(() => silent.abort(new Refusal(status.DEADLINE_EXCEEDED, tooSlow)), UPLOAD_SILENCE_MS);
    const { done, value } = await unlessAborted(requests.next(), until).finally(() => clearTimeout(timer));
    if (done) throw new Refusal(status.INVALID_ARGUMENT, "the upload ended before its content was whole");
    return value;
  };
}

async function upload(
  hub: Context,
  underWay: UploadsUnderWay,
  call: UploadCall,
  { signal, send }: Responder<UploadResponse>,
): Promise<void> {
  const { client, contents, callers } = hub;
  const user = await callers.authenticate(call);
  const [next, breathe] = [reader(call, signal), timeSlicer(signal)];
  await underWay.run(user.username, async (count) => {
    const target = targetOf((await next()).content);
    await requireWriter(hub, user, target);
    const gathering = new Gathering(target.hash, contents.blobsOf(target.owner));
    while (!gathering.isWhole) {
      const { missing } = gathering;
      await send({ missing });
      for (let left = missing.length; left > 0; ) {
        const { blobs } = await next();
        if (blobs.length === 0) throw new ContentError("each message after the first must hold a blob");
        for (const { hash, gzip } of blobs) {
          count(gzip.length);
          gathering.add(hash, gzip);
          left--;
          await breathe();
        }
      }
    }
    await contents.putPacked(target.owner, gathering, client.until(signal), (addedBytes) =>
      requireRoom(contents.secrets.list(), target.namespace, addedBytes, Date.now()),
    );
    await send({ missing: [] });
  });
}

/** BundleService: the way of a Bundle's content into the hub, and out again. */
export function bundleService(hub: Context): BundleServiceServer {
  const { log, callers, contents } = hub;
  const underWay = new UploadsUnderWay();
  return {
    upload: paced(log, (call: UploadCall, responder: Responder<UploadResponse>) =>
      upload(hub, underWay, call, responder).catch((error: unknown) => {
        throw error instanceof ContentError ? new Refusal(status.INVALID_ARGUMENT, error.message) : error;
      }),
    ),
    download: pacedStream(log, async (call, { send }) => {
      const user = await callers.authenticate(call);
      const target = targetOf(call.request.content);
      await callers.require(user, access("get", target.resource, target));
      const packed = contents.packed(target.owner, target.hash) ?? (await contents.fetch(target.owner, target.hash));
      if (!packed) throw new Refusal(status.NOT_FOUND, `the hub has no content ${target.hash} of ${target.owner}`);
      const { blobs } = packed;
      for (const batch of inBatches(blobs.keys(), (hash) => blobs.get(hash) as Buffer)) await send({ blobs: batch });
    }),
  };
}
