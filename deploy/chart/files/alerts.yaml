# Prometheus rules for metalshard. Each alert has a section of its name in docs/monitoring.md.
# `namespace` is the installation's, as a ServiceMonitor labels it.
groups:
  - name: metalshard
    rules:
      - alert: MetalshardDown
        expr: absent(metalshard_leader)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No metalshard pod can be scraped.
      - alert: MetalshardNoLeader
        expr: sum by (namespace) (metalshard_leader) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: There is no leader, so new hosts and the hosts of a lost worker are not taken on.
      - alert: MetalshardBucketsUnowned
        expr: 256 - sum by (namespace) (metalshard_worker_buckets) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value }} of 256 buckets have no worker, so their hosts are not tended."
      - alert: MetalshardStandingBack
        expr: max by (namespace) (metalshard_standing_back) == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: A pod leaves hosts alone, because of another operator or of CRDs that will not do.
      - alert: MetalshardWorkerFenced
        expr: sum by (namespace) (metalshard_worker_fenced unless metalshard_frozen == 1) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} workers may not write to machines, though the fleet is not frozen."
      - alert: MetalshardFrozen
        expr: max by (namespace) (metalshard_frozen) == 1
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: The fleet has been frozen for an hour.
      - alert: MetalshardHostsFailing
        expr: |
          sum by (namespace) (metalshard_hosts{error_type!=""}) / sum by (namespace) (metalshard_hosts) > 0.05
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the hosts show an error."
      - alert: MetalshardTakedownsHeld
        expr: sum by (namespace) (metalshard_permits_withheld{permit="takedown"}) > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value }} deployed hosts wait to be taken down, beyond the hourly budget."
      - alert: MetalshardLoginsRefused
        expr: sum by (namespace) (increase(metalshard_bmc_logins_total{outcome="refused"}[15m])) > 20
        labels: {severity: warning}
        annotations:
          summary: BMCs are refusing many logins.
      - alert: MetalshardApiWritesFailing
        expr: |
          sum by (namespace) (rate(metalshard_api_writes_total{result=~"forbidden|invalid|unavailable"}[5m]))
            / sum by (namespace) (rate(metalshard_api_writes_total[5m])) > 0.1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the writes to the API server fail."
      - alert: MetalshardOverloaded
        expr: |
          histogram_quantile(0.99, sum by (namespace, le) (rate(metalshard_event_loop_lag_seconds_bucket[5m]))) > 1
          or histogram_quantile(0.9, sum by (namespace, le) (rate(metalshard_queue_wait_seconds_bucket[5m]))) > 30
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The workers are not keeping up.
      - alert: MetalshardBucketsChurning
        expr: sum by (namespace) (increase(metalshard_bucket_handovers_total{direction="acquired"}[30m])) > 1024
        labels: {severity: warning}
        annotations:
          summary: In half an hour, each bucket has changed hands more than four times on average.
