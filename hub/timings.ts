/** The hub's timings, each with its reason. Any folder of the hub may import this file. */

// Status writes (see state/write-priority.ts)

/** The least time between two status writes of one object. The first after a quiet spell goes at once. */
export const STATUS_GAP_MS = 250;
/** The same for a binding of many clusters, whose status has an entry for each and is costly even to work out. */
export const WIDE_STATUS_GAP_MS = 3_000;
/** An agent's answer waits this long, for the other members to apply the change and for its own controller to see it. */
export const ANSWER_DELAY_MS = 60;
/** A burst of Works is over once none has been changed or answered for this long. */
export const BURST_LULL_MS = 1_200;
/** During a burst, one waiting answer is written this often. It is below ANSWERS_QUIET_MS, so bindings wait on. */
export const BURST_WRITE_GAP_MS = 700;
/** A binding waits for its missing answers until none has been stored for this long, so that one write holds them all. */
export const ANSWERS_QUIET_MS = 1_000;
/** The longest that a burst holds back a status. A fan-out of 5,000 workloads takes a quarter of it. */
export const STATUS_DEADLINE_MS = 600_000;
/** The same for the answer to an edit. It is shorter, so that this answer goes before those to new Works. */
export const EDIT_STATUS_DEADLINE_MS = 300_000;
/** While many endpoints change, an imported slice's "applied" waits this long, so that one write answers several changes. */
export const ENDPOINT_STATUS_DEADLINE_MS = 30_000;
/** A write of endpoints waits for the changes to other Works that are under way, unless they take longer than this. */
export const ENDPOINT_PATIENCE_MS = 250;
/** A Foo has a Work for each manifest and cluster, so the changes that come within this time are taken in together. */
export const FOO_BATCH_MS = 200;
/** Changes to what a namespace uses within this time share one status write, and one look at what waits for room. */
export const QUOTA_BATCH_MS = 200;

// Plans

/** Clusters that are lost together are noticed within this time of each other, so the first waits for the rest. */
export const LOSS_SETTLE_MS = 5_000;
/** Clusters that are lost within this time of each other count as lost at once, which points at the hub. */
export const LOST_TOGETHER_MS = 30_000;
/** Stuck replicas that fit nowhere else look for room this often. Nodes can make some while a cluster's sum stays the same. */
export const STUCK_RETRY_MS = 30_000;
/** A cluster that stuck replicas have left is avoided for this long, and then until the workload is healthy everywhere. */
export const FULL_MEMORY_MS = 3_600_000;
/** A policy that is deleted is often made again a moment later. Those that it was beating wait this long. */
export const SUCCESSION_WAIT_MS = 30_000;
/** Helm and Kustomize write a ConfigMap just before its workload. That first change must not run ahead alone. */
export const CONFIG_SOAK_MS = 30_000;
/** Of a Job's status only its end causes a new plan, so a plan that waits for more than that looks again. */
export const JOB_OUTCOME_RECHECK_MS = 5_000;

// Agents' streams

/** An agent says Hello at once. A stream that stays silent holds one of the few that its cluster may open. */
export const HELLO_TIMEOUT_MS = 10_000;
/** A stream that is back within this time changes nothing in the Cluster's status. */
export const RECONNECT_GRACE_MS = 2_000;
/** On a long link it gets more: TCP, TLS, HTTP/2, the Hellos and the first report take five round trips and some bytes. */
export const REDIAL = { roundTrips: 8, maxMs: 20_000 };
/** What has arrived of an agent's large messages waits this long for its next stream. */
export const UNFINISHED_LIFE_MS = 3_600_000;
/** After a time in which this replica could serve nobody, agents get this long to find it again. */
export const START_GRACE_MS = 20_000;
/** That wait, and the one for a dead replica's agents, go on for at most this long after one has returned: the longest that a dial takes. */
export const AGENTS_RETURNING_MS = 60_000;
/** A replica that is stopping hands its agents over to the others. */
export const HANDOVER = {
  /** If none has been claimed for this long, there is no other replica to take them. */
  patienceMs: 5_000,
  /** With the stop that follows, this fits the chart's terminationGracePeriodSeconds. */
  limitMs: 100_000,
};
/** How often a cluster's connection is looked at while it waits for one of these timings to run out. */
export const CONNECTION_RECHECK_MS = 250;
/** A connected agent that outlives a contender's arrival by this much has answered a ping since, and so is alive. */
export const DUPLICATE_VERDICT_MS = 8_000;
/** A replica that has not answered a contender in this time is dead, and the contender takes over. */
export const CONTENDER_TIMEOUT_MS = 12_000;
/** A duplicate gets a cluster that has had no stream for this long, which a restart or an election does not take. */
export const VACANCY_MS = 30_000;
/** A refused duplicate dials again within five seconds. One that stays away for this long has gone. */
export const DUPLICATE_GRACE_MS = 8_000;
/** How often a replica checks its own watches, for its health service and for its agents. */
export const SELF_CHECK_MS = 1_000;
/** A self-check that comes this late shows that the process was frozen for long enough that agents may have left. */
export const FROZEN_MS = 4_000;
/** After this long without its watches, a replica sends its agents away, to find one that can serve them. */
export const CUT_OFF_MS = 10_000;
/** The gap between agents that reconnect for a new CA. Each costs a TLS handshake, so 1,000 take 20 s. */
export const CA_ROTATION_GAP_MS = 20;
/** How often a stream's certificate is held against the wall clock, which may jump. */
export const CLOCK_CHECK_MS = 60_000;
/** A Work may reach a replica a moment before its content does, so only after this long is the content called missing. */
export const CONTENT_LAG_MS = 3_000;

// Bundles' content

/** How often the leader looks for content that nothing names. */
export const CONTENT_SWEEP_MS = 30_000;
/** Such content stays for this long, so that an upload's Bundle can still be written, or restored from a backup. */
export const CONTENT_GRACE_MS = 900_000;
/** An upload that is silent for this long is ended, since the replica holds what it has sent in memory. */
export const UPLOAD_SILENCE_MS = 120_000;

// Calls into members

/** Asking agents what fits. */
export const ESTIMATES = {
  /** An answer serves the plans that start within this time, so a burst of like workloads shares it. */
  freshMs: 2_000,
  /** A plan waits this long for an agent. It is also the longest that an agent waits before it dials a new hub. */
  timeoutMs: 5_000,
  redialPollMs: 200,
  /** After a timeout the cluster's sum is used at once, so a frozen agent does not slow every plan. */
  silenceMs: 30_000,
  /** Replicas that were just placed hold their room until their pods exist, and no longer than this. */
  arrivalMs: 30_000,
  /** A taint, a label or a quota can make room without changing a cluster's sums, so a workload that lacks room asks again. */
  retryMs: 15_000,
};

/** For a call with one answer. It is one request to the member's API server, and perhaps a wait behind others. */
export const ANSWER_TIMEOUT_MS = 20_000;
/** An autoscaler goes on without the clusters that have not told their load by then. It is less than its period. */
export const LOAD_TIMEOUT_MS = 10_000;
/** How long a look waits for one cluster's snapshot, unless the caller says. Time spent on a slow reader is not counted. */
export const LOOK_TIMEOUT_MS = { usual: 10_000, most: 300_000 };
/** A cluster that keeps a look waiting this long gives its turn to the next, so that silent ones do not add up. */
export const LOOK_TURN_MS = 250;
/** How often a watch of the members checks whether other clusters or namespaces have come into question. */
export const LOOK_RETARGET_MS = 1_000;
/** Between a watch's attempts at a cluster that does not answer. */
export const LOOK_RETRY = { baseMs: 1_000, maxMs: 10_000 };
/** For a cluster's whole list of orphans, which comes in many answers. */
export const LIST_ORPHANS_TIMEOUT_MS = 60_000;
/** For what a cluster retains, where its status cannot name it all. Every other cluster's list waits for it. */
export const LIST_RETAINED_TIMEOUT_MS = 30_000;
/** For a whole `towline diff`, which holds one of the few that a replica runs at once. */
export const DIFF_TIMEOUT_MS = 300_000;
/** New calls share a connection to another replica for this long, so none meets an old certificate or a long backoff. */
export const PEER_CONNECTION_REUSE_MS = 10_000;
/** A replica's certificate serves one such connection. It need only outlast the handshake, on clocks that differ. */
export const PEER_CERTIFICATE_LIFE_MS = 3_600_000;

// Users' calls

/** For every gRPC connection but an agent's. A command may be busy for many seconds, as when it renders a chart. */
export const CALLER_PATIENCE = { pingMs: 10_000, silenceMs: 60_000 };
/** A follower that cannot connect to the leader in this time answers a user's call itself. */
export const LEADER_DIAL_MS = 2_000;
/** It then keeps all Works for this long, so that the next calls need neither that wait nor another list. */
export const WITHOUT_LEADER_MS = 600_000;
/** How long the API server's word on a token or a right is believed, and so how late a revocation takes effect. */
export const REVIEW_LIFE_MS = 5_000;
/** How often a long stream proves again that its caller may have it. */
export const REAUTHORIZE_MS = 10_000;
/** A watch looks at the changes that come within this time together. */
export const WATCH_BATCH_MS = 50;

// Requests to members' API servers

/** For a request's head, for all of its body, and between two requests. Go's clients leave an idle connection at 90 s. */
export const PROXY_HTTP_TIMEOUTS = { headersTimeout: 30_000, requestTimeout: 300_000, keepAliveTimeout: 120_000 };
/** A request on which nothing passes for this long is ended, as a kubelet ends an idle exec. */
export const PROXY_IDLE_MS = 4 * 3_600_000;
/** A caller whose connection is being ended gets this long to read why. */
export const PROXY_LAST_WORDS_MS = 2_000;
/** A new connection may wait this long with its first byte, and as long again within its TLS handshake. */
export const HANDSHAKE_TIMEOUT_MS = 120_000;
/** After this much silence, TCP checks that the caller is still there, so that a closed laptop frees its connections. */
export const TCP_KEEPALIVE_MS = 30_000;

// Starting and installing

/** How often a short wait looks again, where no event tells of its end. */
export const POLL_MS = 50;
/** The bundled API server starts together with the hub, which waits this long for it before it gives up. */
export const API_SERVER_START_MS = 300_000;
/** How often the hub dials it meanwhile. It takes several seconds to come up at best. */
export const API_SERVER_RETRY_MS = 1_000;
/** A Deployment controller, if the API server has one, takes up the hub's probe within this time. */
export const WORKLOAD_PROBE_MS = 3_000;
/** For a CRD to be served, or an admission policy to be enforced. Either takes about a second on a healthy server. */
export const INSTALL_TIMEOUT_MS = 60_000;
/**
 * How long a deleted CRD of ours stays away. Its absence is what shows that its objects went by accident, so the leader
 * must have acted on their loss first. A follower cannot tell when that is, and steps in only much later.
 */
export const CRD_ABSENCE_MS = { leader: 3_000, follower: 60_000 };
/** How often a missing CRD is looked at meanwhile, since the replica may have begun to lead. */
export const CRD_RECHECK_MS = 1_000;
/** Replicas of two releases each undo the other's edits to roles and admission policies, so they do it slowly. */
export const REPAIR_DELAY_MS = 10_000;
/** The bundled control plane's certificates last a year, as kubeadm's do. */
export const CONTROL_PLANE_CERTIFICATE_LIFE_MS = 365 * 86_400_000;
/** How often the keeper looks at a bundled etcd that has all its members. */
export const ETCD_KEEPER_IDLE_MS = 5_000;
/** The same, while one is missing or joining. */
export const ETCD_KEEPER_BUSY_MS = 1_000;
/** How long the keeper waits for a member's answer. */
export const ETCD_CALL_MS = 5_000;
/** The same for a compaction or a defragmentation, which rewrites gigabytes at worst. */
export const ETCD_MAINTENANCE_MS = 600_000;

// Caches

/** A cache of Works that is still behind a list after this long has a stalled watch, and nothing is served from it. */
export const CATCH_UP_TIMEOUT_MS = 5_000;
/**
 * For so long, the cache's own list proves it fresh, which saves a list for each agent that finds a new replica.
 * Thousands of agents take minutes to return, and their lists would swamp the API server.
 */
export const RECENT_LIST_MS = 600_000;
/** How soon a template is looked at again whose cache has lost its watch, or is behind the API server. */
export const STALE_RETRY_MS = 500;

// Replicas and clusters

/** A replica that wins the election within this time never needs a Lease of its own. */
export const FOLLOWER_DELAY_MS = 3_000;
/** How long a replica may be silent before its clusters count as lost. Its agents move elsewhere well within this. */
export const REPLICA_SILENCE_MS = 20_000;
/** A leader that cannot renew its Lease holds its writes for this long before it gives up. A new term plans everything again. */
export const UNRENEWED_TERM_MS = 15_000;
/** How long it is believed that the replicas' Leases show an older release among them, or show none. */
export const REPLICA_ABILITIES_LIFE_MS = 5_000;
/** How often the leader looks for silent replicas. Silence brings no event. */
export const REPLICA_CHECK_MS = 2_000;
/** Clusters whose readiness changes within this time are judged together, in one pass over the fleet. */
export const TAINT_BATCH_MS = 100;
/** How soon hub-info is written again after a failure. New agents and users read the CA from it. */
export const HUB_INFO_RETRY_MS = 2_000;
/** How often old join tokens are deleted. An expired one admits nobody, so there is no hurry. */
export const TOKEN_SWEEP_MS = 3_600_000;
/** An expired token is kept this long, so that whoever tries it is told why it fails. */
export const EXPIRED_TOKEN_LIFE_MS = 86_400_000;

// Propagation and withdrawal

/** Templates that need a new kind watched within this time share one sweep. Their delivery waits for it. */
export const NEW_KIND_BATCH_MS = 10;
/** Changes to clusters within this time share one sweep. It is short, because a failover waits for it. */
export const PLACEMENT_BATCH_MS = 20;
/** Works that go within this time share one look at what waits for them: an unjoin, a Namespace or a CRD. */
export const DEPARTURE_BATCH_MS = 50;
/** The same for the sweeps that are in no hurry, such as that for new capacity, which changes all the time. */
export const SWEEP_BATCH_MS = 200;
/** A kind stays watched this long after a binding or Work has gone, so that a mass deletion costs few sweeps. */
export const KIND_LINGER_MS = 5_000;
/** Templates that cannot be read for this long count as though their copies were being withdrawn too. */
export const UNREADABLE_TEMPLATES_MS = 15_000;
/** A finalizer's write is checked after this long. A restore may undo it unseen, and then no event ever comes. */
export const FINALIZER_RECHECK_MS = 5_000;

/** A CronFederatedHPA is looked at this often, since a timer does not follow a clock that is set, and a target may be yet to come. */
export const CRON_RECHECK_MS = 60_000;

/** A crash loop's cause comes and goes with each restart, so a cause is news again only after this long without it. */
export const CAUSE_EVENT_GAP_MS = 600_000;

/** A workload under a Manual stage that is made again within this time of its deletion is no first placement. */
export const DELETED_ROLLOUT_MS = 24 * 3_600_000;
