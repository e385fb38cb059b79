import {
  logVerbosity,
  Server,
  ServerCredentials,
  type ServiceDefinition,
  setLogVerbosity,
  type UntypedServiceImplementation,
} from "@grpc/grpc-js";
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
import { LeaderRelay } from "./gateway/leader-relay.ts";
import { Peers, peerAddress } from "./gateway/peers.ts";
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
  /** Undefined unless another replica leads, and takes calls that are passed on. */
  leaderAddress(): string | undefined;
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

    const peers = new Peers(authority);
    const agentCalls = new AgentCalls(hub, authority, this.#streams, peers);
    if (hub.catalog)
      hub.catalog.estimates.askAgent = (cluster, question, signal) =>
        agentCalls.askOnce(cluster, "fit", question, AbortSignal.any([signal, hub.client.signal]));
    const callers = new Callers(hub.client, this.#signers, authority, options.callsPerSecond);
    const inspecting = { ...hub, callers, agents: agentCalls };
    this.agents = agentCalls;
    agentCalls.addTo(this.#server);
    const relay = new LeaderRelay(hub, callers, peers, options.leaderAddress);
    const addQueries = <S extends ServiceDefinition>(
      service: S,
      handlers: UntypedServiceImplementation,
      ...local: (keyof S)[]
    ): void => this.#server.addService(service, relay.around(service, handlers, ...local));
    addQueries(withSmallRequests(StatusServiceService), statusService(hub, callers));
    addQueries(withSmallRequests(InspectServiceService, "diff", "diffBundle"), inspectService(inspecting), "checkup");
    addQueries(withSmallRequests(RemovalServiceService), removalService(inspecting));
    addQueries(withSmallRequests(SchedulingServiceService), schedulingService(inspecting));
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

  /** Resolves with the port, and with where other replicas reach it. `hosts` go into the serving certificate. */
  async listen({ host, port }: Address, hosts: readonly string[]): Promise<{ port: number; forPeers: string }> {
    this.#authority.follow(this.#hub);
    await this.#signers.follow(this.#hub);
    this.#certificate = await issueServingCertificate(this.#authority, this.#signers, this.#listener, {
      hosts,
      lifeMs: this.#certificateLifeMs,
    });
    const bound = await this.#listener.listen({ host, port });
    const forPeers = peerAddress({ host, port: bound });
    this.#streams.isReachedAt(forPeers);
    return { port: bound, forPeers };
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
  }

  close(): void {
    this.#streams.close();
    this.#server.forceShutdown();
    this.#listener.close();
    this.#lines.close();
  }
}
