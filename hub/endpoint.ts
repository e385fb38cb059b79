import { logVerbosity, Server, ServerCredentials, setLogVerbosity } from "@grpc/grpc-js";
import type { Address } from "../kube/program/flags.ts";
import { type AgentServiceServer, AgentServiceService } from "../proto/towline/v1/agent.ts";
import { BundleServiceClient, BundleServiceService } from "../proto/towline/v1/bundle.ts";
import { EnrolmentServiceService } from "../proto/towline/v1/enrolment.ts";
import { InspectServiceClient, InspectServiceService } from "../proto/towline/v1/inspect.ts";
import { RemovalServiceClient, RemovalServiceService } from "../proto/towline/v1/removal.ts";
import { SchedulingServiceClient, SchedulingServiceService } from "../proto/towline/v1/scheduling.ts";
import { StatusServiceClient, StatusServiceService } from "../proto/towline/v1/status.ts";
import { bundleService } from "./api/bundles/service.ts";
import { removalService } from "./api/inspect/removals.ts";
import { inspectService } from "./api/inspect/service.ts";
import { ProxyService } from "./api/proxy/service.ts";
import { schedulingService } from "./api/rebalance.ts";
import { statusService } from "./api/status/service.ts";
import { AgentCalls } from "./gateway/agent-calls.ts";
import { CaRotation } from "./gateway/ca-rotation.ts";
import { enrolmentService } from "./gateway/enrolment-service.ts";
import { ReportWriter } from "./gateway/report-writer.ts";
import { Streams } from "./gateway/streams.ts";
import type { Authority } from "./pki/authority.ts";
import { showOnlyAgents } from "./server/agent-auth.ts";
import { Callers } from "./server/callers.ts";
import { limitCalls, STREAM_BACKSTOP, withSmallRequests } from "./server/limits.ts";
import { Lines } from "./server/lines.ts";
import { Listener } from "./server/listener.ts";
import { issueServingCertificate, type ServingCertificate } from "./server/serving-certificate.ts";
import { Signers } from "./server/signers.ts";
import { addReflection, HealthService } from "./server/standard-services.ts";
import type { HubState, Io } from "./state/state.ts";

export interface GatewayOptions {
  readonly agentCertificateLifeMs: number;
  readonly servingCertificateLifeMs: number;
  /** For each user, at this replica. */
  readonly callsPerSecond: number;
}

/** The hub's endpoint, for gRPC and for requests to members' API servers. Every replica runs one. */
export class Gateway {
  readonly agents: AgentCalls;
  readonly #hub: Io & HubState;
  readonly #authority: Authority;
  readonly #signers: Signers;
  readonly #server: Server;
  readonly #listener: Listener;
  readonly #lines = new Lines();
  readonly #reports: ReportWriter;
  readonly #streams: Streams;
  readonly #health: HealthService;
  readonly #certificateLifeMs: number;
  #certificate: ServingCertificate | undefined;

  constructor(hub: Io & HubState, authority: Authority, options: GatewayOptions) {
    // grpc-js would write plain text among our JSON logs, about errors that it also returns.
    if (!process.env.GRPC_VERBOSITY) setLogVerbosity(logVerbosity.NONE);
    this.#hub = hub;
    this.#authority = authority;
    this.#signers = new Signers(authority);
    this.#certificateLifeMs = options.servingCertificateLifeMs;
    const interceptors = [
      limitCalls(authority),
      showOnlyAgents(this.#signers, [
        StatusServiceService,
        InspectServiceService,
        RemovalServiceService,
        SchedulingServiceService,
        BundleServiceService,
      ]),
    ];
    this.#server = new Server({ ...STREAM_BACKSTOP, "grpc.enable_channelz": 0, interceptors });
    this.#reports = new ReportWriter(hub);
    this.#streams = new Streams(hub, this.#reports);
    const rotation = new CaRotation(hub, authority);
    const agents: AgentServiceServer = {
      sync: (call) => {
        this.#streams.serve(call, this.#lines.of(call));
        void rotation.endOnRetirement(call);
      },
    };
    this.#server.addService(AgentServiceService, agents);
    this.#server.addService(
      withSmallRequests(EnrolmentServiceService),
      enrolmentService(hub, authority, rotation, options.agentCertificateLifeMs),
    );

    const agentCalls = new AgentCalls(hub, authority, this.#streams);
    if (hub.catalog)
      hub.catalog.estimates.askAgent = (cluster, question, signal) =>
        agentCalls.askOnce(cluster, "fit", question, AbortSignal.any([signal, hub.client.signal]));
    const callers = new Callers(hub.client, this.#signers, options.callsPerSecond);
    const inspecting = { ...hub, callers, agents: agentCalls };
    this.agents = agentCalls;
    agentCalls.addTo(this.#server);
    this.#server.addService(withSmallRequests(StatusServiceService), statusService(hub, callers));
    this.#server.addService(withSmallRequests(InspectServiceService, "diff", "diffBundle"), inspectService(inspecting));
    this.#server.addService(withSmallRequests(RemovalServiceService), removalService(inspecting));
    this.#server.addService(withSmallRequests(SchedulingServiceService), schedulingService(inspecting));
    this.#server.addService(withSmallRequests(BundleServiceService, "upload"), bundleService({ ...hub, callers }));
    const proxy = new ProxyService({ ...hub, callers, channels: agentCalls.channels });
    // The listener has done the TLS handshake already. grpc-js still finds the peer's certificate on the socket.
    const injector = this.#server.createConnectionInjector(ServerCredentials.createInsecure());
    this.#listener = new Listener({ grpc: injector.injectConnection, http: (socket) => proxy.accept(socket) });
    addReflection(this.#server);
    this.#health = new HealthService(this.#server, [
      StatusServiceClient.serviceName,
      InspectServiceClient.serviceName,
      RemovalServiceClient.serviceName,
      SchedulingServiceClient.serviceName,
      BundleServiceClient.serviceName,
    ]);
  }

  /** Resolves with the port. `hosts` go into the serving certificate. */
  async listen({ host, port }: Address, hosts: readonly string[]): Promise<number> {
    this.#authority.follow(this.#hub);
    await this.#signers.follow(this.#hub);
    this.#certificate = await issueServingCertificate(this.#authority, this.#signers, this.#listener, {
      hosts,
      lifeMs: this.#certificateLifeMs,
    });
    const bound = await this.#listener.listen({ host, port });
    this.#streams.listensOn({ host, port: bound });
    return bound;
  }

  /** Moves this replica's agents to the others, before it stops. */
  handOver(): Promise<void> {
    return this.#streams.handOver();
  }

  async run(): Promise<void> {
    const { client, caches } = this.#hub;
    await Promise.all([
      this.#health.run(() => !caches.error, client.signal),
      this.#streams.run(),
      this.#reports.run(),
      this.#certificate?.keepFresh(client.signal),
    ]);
    this.#server.forceShutdown();
    this.#listener.close();
    this.#lines.close();
  }
}
