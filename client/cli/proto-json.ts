// Protobuf's JSON mapping of the API's messages, which is also what grpcurl prints. Load it through `asData`.

import descriptors from "towline:descriptors";
import { create, createFileRegistry, fromBinary, toJson } from "@bufbuild/protobuf";
import { FileDescriptorProtoSchema, FileDescriptorSetSchema } from "@bufbuild/protobuf/wkt";
import { ExplainResponse } from "../../proto/towline/v1/inspect.ts";
import { Retained } from "../../proto/towline/v1/removal.ts";
import { Cluster, Quota, Service, Tenant, Work, Workload } from "../../proto/towline/v1/status.ts";

const CODECS = { Cluster, ExplainResponse, Quota, Retained, Service, Tenant, Work, Workload };
export type MessageName = keyof typeof CODECS;

const file = descriptors.map((each) => fromBinary(FileDescriptorProtoSchema, Buffer.from(each, "base64")));
const registry = createFileRegistry(create(FileDescriptorSetSchema, { file }));

/** A field that is false, zero or empty is written too, so that a script need not test for it. */
export function toProtoJson(name: MessageName, message: object): object {
  const schema = registry.getMessage(`towline.v1.${name}`);
  if (!schema) throw new Error(`the build has no descriptor of ${name}`);
  const bytes = CODECS[name].encode(message as never).finish();
  return toJson(schema, fromBinary(schema, bytes), { alwaysEmitImplicit: true }) as object;
}
