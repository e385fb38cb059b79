import descriptors from "towline:descriptors";
import type { handleBidiStreamingCall, Server } from "@grpc/grpc-js";
import type { PackageDefinition } from "@grpc/proto-loader";
import { ReflectionService } from "@grpc/reflection";
import { HealthImplementation } from "grpc-health-check";
import { pause } from "../../kube/meta/timing.ts";
import { SELF_CHECK_MS } from "../timings.ts";

/** The library answers as fast as it is asked. Anyone may ask, so a caller who does not read must not be read either. */
function paced(handle: handleBidiStreamingCall<unknown, unknown>): handleBidiStreamingCall<unknown, unknown> {
  return (call) => {
    handle(call);
    call.on("data", () => call.writableNeedDrain && call.pause()).on("drain", () => call.resume());
  };
}

/** Server reflection. It needs no credentials. */
export function addReflection(server: Server): void {
  const fileDescriptorProtos = descriptors.map((file) => Buffer.from(file, "base64"));
  new ReflectionService({ all: { fileDescriptorProtos } } as unknown as PackageDefinition).addToServer({
    addService: (service, { ServerReflectionInfo }) =>
      server.addService(service, {
        ServerReflectionInfo: paced(ServerReflectionInfo as handleBidiStreamingCall<unknown, unknown>),
      }),
  });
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
