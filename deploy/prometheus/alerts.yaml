# Alerts for replicas that Prometheus scrapes as the job telesymd.
groups:
  - name: telesym
    rules:
      - alert: TelesymDown
        expr: absent(up{job="telesymd"} == 1)
        for: 2m
        labels: {severity: critical}
        annotations: {summary: No replica answers.}
      - alert: TelesymReplicaDown
        expr: up{job="telesymd"} == 0
        for: 5m
        labels: {severity: warning}
        annotations: {summary: The replica does not answer.}
      # Other codes, such as NOT_FOUND, are about the request.
      - alert: TelesymCallsFailing
        expr: |
          sum by (instance) (rate(telesym_calls_total{code=~"INTERNAL|DATA_LOSS|UNAVAILABLE"}[5m]))
            / sum by (instance) (rate(telesym_calls_total[5m])) > 0.05
        for: 10m
        labels: {severity: critical}
        annotations: {summary: Over 5% of calls fail through a fault of the service.}
      # A replica stays ready while its store is down.
      - alert: TelesymStoreFailing
        expr: |
          sum by (instance) (rate(telesym_store_errors_total[5m]))
            / sum by (instance) (rate(telesym_store_operations_total[5m])) > 0.05
        for: 5m
        labels: {severity: critical}
        annotations: {summary: Over 5% of the store's operations fail.}
      - alert: TelesymLookupsSlow
        expr: |
          histogram_quantile(0.99,
            sum by (instance, le) (rate(telesym_call_seconds_bucket{method="Symbolize"}[5m]))) > 1
        for: 15m
        labels: {severity: warning}
        annotations: {summary: Over 1% of lookups take more than a second.}
      # The series appears with the first crash, when it has not yet increased.
      - alert: TelesymWorkerCrashed
        expr: |
          increase(telesym_conversions_total{outcome="crashed"}[30m]) > 0
            or (telesym_conversions_total{outcome="crashed"}
              unless telesym_conversions_total{outcome="crashed"} offset 30m)
        labels: {severity: warning}
        annotations: {summary: A worker crashed on a file.}
      - alert: TelesymConversionsQueued
        expr: telesym_conversions_waiting > 0
        for: 30m
        labels: {severity: warning}
        annotations: {summary: Files keep waiting for a worker. Raise --workers.}
      # A tenant's rate and the timeouts are left out: those are the clients' doing.
      - alert: TelesymShedding
        expr: rate(telesym_limit_refusals_total{limit!~"max-rate|.*-timeout"}[5m]) > 0
        for: 15m
        labels: {severity: warning}
        annotations: {summary: Work keeps being refused. Raise that limit or add replicas.}
      - alert: TelesymCollectionStopped
        expr: increase(telesym_collections_total{outcome="stopped"}[1d]) > 0
        labels: {severity: warning}
        annotations: {summary: Housekeeping stopped before its end. The log says why.}
      - alert: TelesymCacheTooSmall
        expr: |
          rate(telesym_cache_evictions_total[10m])
            / (rate(telesym_cache_hits_total[10m]) + rate(telesym_cache_misses_total[10m])) > 0.2
        for: 30m
        labels: {severity: warning}
        annotations: {summary: One request in five evicts an entry. Raise --cache-size.}
