# For `promtool test rules`. Each alert is quiet at first, and then fires for what is bad alone.
rule_files: [alerts.yaml]
tests:
  - name: TelesymDown
    interval: 1m
    input_series:
      - {series: 'up{instance="a", job="telesymd"}', values: 0x60}
      - {series: 'up{instance="b", job="telesymd"}', values: 1x9 0x50}
    alert_rule_test:
      - {alertname: TelesymDown, eval_time: 9m}
      - alertname: TelesymDown
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: No replica answers.}

  - name: TelesymReplicaDown
    interval: 1m
    input_series:
      - {series: 'up{instance="bad", job="telesymd"}', values: 0x60}
      - {series: 'up{instance="good", job="telesymd"}', values: 1x60}
    alert_rule_test:
      - {alertname: TelesymReplicaDown, eval_time: 4m}
      - alertname: TelesymReplicaDown
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, instance: bad, job: telesymd}
            exp_annotations: {summary: The replica does not answer.}

  - name: TelesymCallsFailing
    interval: 1m
    input_series:
      - {series: 'telesym_calls_total{instance="bad", code="OK"}', values: 0+90x60}
      - {series: 'telesym_calls_total{instance="bad", code="UNAVAILABLE"}', values: 0+10x60}
      - {series: 'telesym_calls_total{instance="good", code="NOT_FOUND"}', values: 0+99x60}
      - {series: 'telesym_calls_total{instance="good", code="INTERNAL"}', values: 0+1x60}
    alert_rule_test:
      - {alertname: TelesymCallsFailing, eval_time: 9m}
      - alertname: TelesymCallsFailing
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: critical, instance: bad}
            exp_annotations: {summary: Over 5% of calls fail through a fault of the service.}

  - name: TelesymStoreFailing
    interval: 1m
    input_series:
      - {series: 'telesym_store_operations_total{instance="bad"}', values: 0+100x60}
      - {series: 'telesym_store_errors_total{instance="bad"}', values: 0+10x60}
      - {series: 'telesym_store_operations_total{instance="good"}', values: 0+100x60}
      - {series: 'telesym_store_errors_total{instance="good"}', values: 0+1x60}
    alert_rule_test:
      - {alertname: TelesymStoreFailing, eval_time: 4m}
      - alertname: TelesymStoreFailing
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: critical, instance: bad}
            exp_annotations: {summary: Over 5% of the store's operations fail.}

  - name: TelesymLookupsSlow
    interval: 1m
    input_series:
      - {series: 'telesym_call_seconds_bucket{instance="bad", method="Symbolize", le="1"}', values: 0+90x60}
      - {series: 'telesym_call_seconds_bucket{instance="bad", method="Symbolize", le="10"}', values: 0+100x60}
      - {series: 'telesym_call_seconds_bucket{instance="bad", method="Symbolize", le="+Inf"}', values: 0+100x60}
      - {series: 'telesym_call_seconds_bucket{instance="good", method="Symbolize", le="1"}', values: 0+100x60}
      - {series: 'telesym_call_seconds_bucket{instance="good", method="Symbolize", le="+Inf"}', values: 0+100x60}
    alert_rule_test:
      - {alertname: TelesymLookupsSlow, eval_time: 14m}
      - alertname: TelesymLookupsSlow
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, instance: bad}
            exp_annotations: {summary: Over 1% of lookups take more than a second.}

  - name: TelesymWorkerCrashed
    interval: 1m
    input_series:
      - {series: 'telesym_conversions_total{instance="bad", outcome="crashed"}', values: _x40 1x20}
      - {series: 'telesym_conversions_total{instance="good", outcome="crashed"}', values: 1x60}
      - {series: 'telesym_conversions_total{instance="good", outcome="refused"}', values: 0+1x60}
    alert_rule_test:
      - {alertname: TelesymWorkerCrashed, eval_time: 35m}
      - alertname: TelesymWorkerCrashed
        eval_time: 45m
        exp_alerts:
          - exp_labels: {severity: warning, instance: bad, outcome: crashed}
            exp_annotations: {summary: A worker crashed on a file.}

  - name: TelesymConversionsQueued
    interval: 1m
    input_series:
      - {series: 'telesym_conversions_waiting{instance="bad"}', values: 3x60}
      - {series: 'telesym_conversions_waiting{instance="good"}', values: 9x20 0 9x39}
    alert_rule_test:
      - {alertname: TelesymConversionsQueued, eval_time: 29m}
      - alertname: TelesymConversionsQueued
        eval_time: 35m
        exp_alerts:
          - exp_labels: {severity: warning, instance: bad}
            exp_annotations: {summary: Files keep waiting for a worker. Raise --workers.}

  - name: TelesymShedding
    interval: 1m
    input_series:
      - {series: 'telesym_limit_refusals_total{instance="bad", limit="max-calls"}', values: 0+5x60}
      - {series: 'telesym_limit_refusals_total{instance="good", limit="max-calls"}', values: 0 9x59}
      - {series: 'telesym_limit_refusals_total{instance="good", limit="max-rate"}', values: 0+5x60}
    alert_rule_test:
      - {alertname: TelesymShedding, eval_time: 14m}
      - alertname: TelesymShedding
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, instance: bad, limit: max-calls}
            exp_annotations: {summary: Work keeps being refused. Raise that limit or add replicas.}

  - name: TelesymCollectionStopped
    interval: 1m
    input_series:
      - {series: 'telesym_collections_total{instance="bad", outcome="stopped"}', values: 0+0x10 1x50}
      - {series: 'telesym_collections_total{instance="good", outcome="ok"}', values: 0+1x60}
    alert_rule_test:
      - {alertname: TelesymCollectionStopped, eval_time: 5m}
      - alertname: TelesymCollectionStopped
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, instance: bad, outcome: stopped}
            exp_annotations: {summary: Housekeeping stopped before its end. The log says why.}

  - name: TelesymCacheTooSmall
    interval: 1m
    input_series:
      - {series: 'telesym_cache_evictions_total{instance="bad"}', values: 0+30x60}
      - {series: 'telesym_cache_hits_total{instance="bad"}', values: 0+70x60}
      - {series: 'telesym_cache_misses_total{instance="bad"}', values: 0+30x60}
      - {series: 'telesym_cache_evictions_total{instance="good"}', values: 0+1x60}
      - {series: 'telesym_cache_hits_total{instance="good"}', values: 0+70x60}
      - {series: 'telesym_cache_misses_total{instance="good"}', values: 0+30x60}
    alert_rule_test:
      - {alertname: TelesymCacheTooSmall, eval_time: 29m}
      - alertname: TelesymCacheTooSmall
        eval_time: 40m
        exp_alerts:
          - exp_labels: {severity: warning, instance: bad}
            exp_annotations: {summary: One request in five evicts an entry. Raise --cache-size.}
