# A plain Prometheus rule file. `namespace` and `job` keep the hubs of several releases apart.
groups:
  - name: towline-hub
    rules:
      - alert: TowlineNoLeader
        expr: max by (namespace, job) (towline_leader) == 0 or absent(towline_leader)
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: No hub replica leads, or none is scraped. Changes to templates and policies wait.
      - alert: TowlineClusterNotReady
        expr: max by (namespace, job) (towline_clusters{ready="false"}) > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $value }} clusters are not Ready. `towline get clusters` says which."
      - alert: TowlineWorksFailing
        expr: max by (namespace, job) (towline_works{state="failed"}) > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "{{ $value }} Works cannot be applied. `towline get works` says which."
      - alert: TowlineDeliverySlow
        expr: histogram_quantile(0.99, sum by (namespace, job, le) (rate(towline_delivery_latency_seconds_bucket[5m]))) > 10
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: One Work in a hundred waits over 10 seconds for its agent's answer.
      - alert: TowlineStatusSlow
        expr: histogram_quantile(0.99, sum by (namespace, job, stage, le) (rate(towline_status_latency_seconds_bucket[5m]))) > 10
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "One status in a hundred takes over 10 seconds to reach its {{ $labels.stage }}."
  - name: towline-agent
    rules:
      - alert: TowlineApplyErrors
        expr: rate(towline_apply_errors_total[10m]) > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "The agent {{ $labels.instance }} keeps failing with {{ $labels.reason }}."
      - alert: TowlineConstantDrift
        expr: increase(towline_applies_total{action="repair"}[15m]) > 10
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: "Something keeps changing the objects that the agent {{ $labels.instance }} delivers."
  - name: towline-processes
    rules:
      - alert: TowlineQueueBacklog
        expr: min_over_time(towline_queue_depth[5m]) > 100
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "The {{ $labels.controller }} queue of {{ $labels.instance }} does not drain."
      - alert: TowlineWithdrawalHeld
        expr: max by (namespace, job) (towline_held_withdrawals) > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $value }} copies or rollouts are held. See them with `towline confirm -A`, and confirm or undo the change."
      - alert: TowlineEventLoopSlow
        # Other Node programs export the same metric, so only those with a queue of ours count.
        expr: nodejs_eventloop_lag_p99_seconds > 0.5 and on (job, instance) towline_queue_depth
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} is short of CPU, and may drop its streams."
      - alert: TowlineCertificateNotRenewed
        expr: towline_certificate_expiry_timestamp_seconds{certificate!="ca"} - time() < 7 * 86400
        for: 1h
        labels: { severity: critical }
        annotations:
          summary: "The {{ $labels.certificate }} certificate of {{ $labels.instance }} expires within a week."
      - alert: TowlineAuthorityExpiring
        expr: min by (namespace, job) (towline_certificate_expiry_timestamp_seconds{certificate="ca"}) - time() < 90 * 86400
        for: 1h
        labels: { severity: warning }
        annotations:
          summary: The hub's CA expires within 90 days. Rotate it with `towline ca rotate`.
  # The bundled control plane's keeper exports these. In the other modes they never fire.
  - name: towline-control-plane
    rules:
      - alert: TowlineEtcdFillingUp
        expr: max by (namespace, job) (towline_etcd_size_bytes) / max by (namespace, job) (towline_etcd_quota_bytes) > 0.8
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "The hub's etcd is at {{ $value | humanizePercentage }} of its quota. Raise bundled.etcd.quota."
      - alert: TowlineEtcdFull
        expr: max by (namespace, job) (towline_etcd_full) == 1
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: The hub's etcd is full, and refuses every change. Raise bundled.etcd.quota.
      - alert: TowlineEtcdMemberDown
        expr: max by (namespace, job, member) (towline_etcd_member_up) == 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "The etcd member {{ $labels.member }} does not answer, has no vote, or has no leader."
      - alert: TowlineControlPlaneCertificateExpiring
        expr: min by (namespace, job, certificate) (towline_control_plane_certificate_expiry_timestamp_seconds) - time() < 90 * 86400
        for: 1h
        labels: { severity: warning }
        annotations:
          summary: "The control plane's {{ $labels.certificate }} certificate expires within 90 days."
