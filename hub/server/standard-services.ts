import descriptors from "towline:descriptors";
import type { handleBidiStreamingCall, MethodDefinition, Server } from "@grpc/grpc-js";
import type { PackageDefinition } from "@grpc/proto-loader";
import { ReflectionService } from "@grpc/reflection";
import { HealthImplementation } from "grpc-health-check";
import { pause } from "../../kube/meta/timing.ts";
import { SELF_CHECK_MS } from "../timings.ts";

type Handler = handleBidiStreamingCall<unknown, unknown>;
type ReflectionMethod = MethodDefinition<unknown, unknown> & { readonly handle: Handler };

/** The library answers as fast as it is asked. Anyone may ask, so a caller who does not read must not be read either. */
function paced(handle: Handler): Handler {
  return (call) => {
    handle(call);
    call.on("data", () => call.writableNeedDrain && call.pause()).on("drain", () => call.resume());
  };
}

/** The one method of each version of reflection, by its path. */
function buildReflection(): Map<string, ReflectionMethod> {
  const methods = new Map<string, ReflectionMethod>();
  const fileDescriptorProtos = descriptors.map((file) => Buffer.from(file, "base64"));
  new ReflectionService({ all: { fileDescriptorProtos } } as unknown as PackageDefinition).addToServer({
    addService({ ServerReflectionInfo: definition }, { ServerReflectionInfo: handle }) {
      if (definition) methods.set(definition.path, { ...definition, handle: paced(handle as Handler) });
    },
  });
  return methods;
}

/** Server reflection. It needs no credentials. Its index of every message is large, so the first call builds it. */
export function addReflection(server: Server): void {
  let methods: Map<string, ReflectionMethod> | undefined;
  for (const version of ["v1", "v1alpha"]) {
    const path = `/grpc.reflection.${version}.ServerReflection/ServerReflectionInfo`;
    const method = (): ReflectionMethod => {
      methods ??= buildReflection();
      return methods.get(path) as ReflectionMethod;
    };
    const handle: Handler = (call) => method().handle(call);
    server.register(
      path,
      handle,
      (response) => method().responseSerialize(response),
      (bytes) => method().requestDeserialize(bytes),
      "bidi",
    );
  }
}

/** The standard health service, for the server as a whole and for each of `services`. It needs no credentials. */
export class HealthService {
  readonly #health = new HealthImplementation();
  readonly #names: readonly string[];
  #isServing: boolean | undefined;

  constructor(server: Server, services: readonly string[]) {
    this.#names = ["", ...services];
    this.#health.addToServer(server);
    this.#set(false);
  }

  async run(isServing: () => boolean, signal: AbortSignal): Promise<void> {
    for (; !signal.aborted; await pause(SELF_CHECK_MS, signal)) this.#set(isServing());
    this.#set(false);
  }

  #set(isServing: boolean): void {
    if (isServing === this.#isServing) return;
    this.#isServing = isServing;
    for (const name of this.#names) this.#health.setStatus(name, isServing ? "SERVING" : "NOT_SERVING");
  }
}
