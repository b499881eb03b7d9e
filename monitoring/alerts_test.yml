# promtool test rules monitoring/alerts_test.yml
rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - name: a healthy pipeline with a tall sawtooth, a restart and brief trouble raises nothing
    interval: 1m
    input_series:
      - {series: 'outbox_router_ready{pipeline="calm"}', values: 1x20 stale 0 1x40}
      - {series: 'outbox_router_database_up{pipeline="calm"}', values: 1x20 0 1x40}
      - {series: 'outbox_router_slot_verdict{pipeline="calm", verdict="ok"}', values: 1x60}
      - {series: 'outbox_router_slot_verdict{pipeline="calm", verdict="lost"}', values: 0x60}
      - {series: 'outbox_router_slot_verdict{pipeline="calm", verdict="stalled"}', values: 0x20 1x2 0x40}
      - {series: 'outbox_router_slot_possible_gap{pipeline="calm"}', values: 0x60}
      - {series: 'outbox_router_slot_retained_bytes{pipeline="calm"}', values: '1e8 3e9 6e9 1e8 3e9 6e9 1e8 3e9 6e9 1e8 3e9 6e9 1e8 3e9 6e9 1e8 3e9 6e9 1e8 3e9 6e9 1e8 3e9 6e9 1e8 3e9 6e9 1e8 3e9 6e9 1e8 3e9 6e9 1e8 3e9 6e9 1e8 3e9 6e9 1e8 3e9 6e9 1e8 3e9 6e9 1e8 3e9 6e9 1e8 3e9 6e9 1e8 3e9 6e9 1e8 3e9 6e9 1e8 3e9 6e9'}
      - {series: 'outbox_router_slot_growth_bytes_per_second{pipeline="calm"}', values: 100x60}
      - {series: 'outbox_router_other_slots_retained_bytes{pipeline="calm"}', values: 1e9x60}
      - {series: 'outbox_router_connector_healthy{pipeline="calm"}', values: 1x20 0 1x40}
      - {series: 'outbox_router_connector_state{pipeline="calm", state="running"}', values: 1x20 0 1x40}
      - {series: 'outbox_router_source_gaps_total{pipeline="calm", cause="retention"}', values: 0x60}
      - {series: 'outbox_router_dead_letters_lost{pipeline="calm"}', values: 0x60}
      - {series: 'outbox_router_reload_failed{pipeline="calm"}', values: 0x60}
      - {series: 'outbox_router_stream_restarts_total{pipeline="calm"}', values: 0x20 1x40}
      - {series: 'outbox_router_repeats_unchecked_total{pipeline="calm"}', values: 0x60}
      - {series: 'outbox_router_missing_events{pipeline="calm"}', values: 0x60}
      - {series: 'outbox_router_oldest_pending_seconds{pipeline="calm"}', values: 1x20 60+60x5 0x35}
      - {series: 'outbox_router_kafka_up{pipeline="calm"}', values: 1x60}
      - {series: 'outbox_router_kafka_connections_total{pipeline="calm", result="opened"}', values: 0+1x60}
      - {series: 'outbox_router_sends_total{pipeline="calm", result="acknowledged"}', values: 0+900x60}
      - {series: 'outbox_router_lookups_total{pipeline="calm", kind="subject", result="failed"}', values: 0x20 1x40}
      - {series: 'outbox_router_topics_unusable{pipeline="calm", stage="topics"}', values: 0x60}
      - {series: 'outbox_router_offline_partitions{pipeline="calm", stage="topics"}', values: 0x60}
      - {series: 'outbox_router_source_partitions_changed{pipeline="calm"}', values: 0x60}
      - {series: 'outbox_router_under_replicated_partitions{pipeline="calm", stage="topics"}', values: 0x20 6x5 0x40}
      - {series: 'outbox_router_partitions_paused{pipeline="calm"}', values: 0x20 1x2 0x40}
      - {series: 'outbox_router_group_overdue_records{pipeline="calm"}', values: 0x20 500x2 0x40}
      - {series: 'outbox_router_dead_letters_open{pipeline="calm"}', values: NaN NaN NaN 0x60}
    promql_expr_test:
      - expr: count_over_time(ALERTS{alertstate="firing"}[1h])
        eval_time: 60m
        exp_samples: []

  - name: each verdict of the slot has its alert, once for two instances
    interval: 1m
    input_series:
      - {series: 'outbox_router_ready{pipeline="calm"}', values: 1x90}
      - {series: 'outbox_router_slot_verdict{pipeline="lost", verdict="lost", instance="a"}', values: 1x60}
      - {series: 'outbox_router_slot_verdict{pipeline="lost", verdict="lost", instance="b"}', values: 1x60}
      - {series: 'outbox_router_slot_verdict{pipeline="missing", verdict="missing"}', values: 1x60}
      - {series: 'outbox_router_slot_verdict{pipeline="risky", verdict="at_risk"}', values: 1x60}
      - {series: 'outbox_router_slot_verdict{pipeline="stalled", verdict="stalled"}', values: 1x60}
      - {series: 'outbox_router_slot_verdict{pipeline="slow", verdict="lagging"}', values: 1x60}
      - {series: 'outbox_router_database_up{pipeline="down"}', values: 0x60}
      - {series: 'outbox_router_slot_possible_gap{pipeline="gap"}', values: 1x60}
    promql_expr_test:
      - expr: &firing count by (alertname, pipeline) (ALERTS{alertstate="firing"})
        eval_time: 0m
        exp_samples:
          - {value: 1, labels: '{alertname="OutboxPossibleGap", pipeline="gap"}'}
      - expr: *firing
        eval_time: 15m
        exp_samples:
          - {value: 1, labels: '{alertname="OutboxSlotLost", pipeline="lost"}'}
          - {value: 1, labels: '{alertname="OutboxSlotLost", pipeline="missing"}'}
          - {value: 1, labels: '{alertname="OutboxSlotAtRisk", pipeline="risky"}'}
          - {value: 1, labels: '{alertname="OutboxSlotStalled", pipeline="stalled"}'}
          - {value: 1, labels: '{alertname="OutboxSlotLagging", pipeline="slow"}'}
          - {value: 1, labels: '{alertname="OutboxDatabaseUnreachable", pipeline="down"}'}
          - {value: 1, labels: '{alertname="OutboxPossibleGap", pipeline="gap"}'}

  - name: WAL that grows is told from WAL that drains
    interval: 1m
    input_series:
      - {series: 'outbox_router_ready{pipeline="calm"}', values: 1x90}
      - {series: 'outbox_router_slot_retained_bytes{pipeline="growing"}', values: 2e9+6e7x60}
      - {series: 'outbox_router_slot_growth_bytes_per_second{pipeline="growing"}', values: 1e6x60}
      - {series: 'outbox_router_slot_retained_bytes{pipeline="draining"}', values: 9e9-6e7x60}
      - {series: 'outbox_router_slot_growth_bytes_per_second{pipeline="draining"}', values: -1e6x60}
      - {series: 'outbox_router_other_slots_retained_bytes{pipeline="shared"}', values: 2e10x60}
    promql_expr_test:
      - expr: *firing
        eval_time: 29m
        exp_samples: []
      - expr: *firing
        eval_time: 30m
        exp_samples:
          - {value: 1, labels: '{alertname="OutboxWALGrowing", pipeline="growing"}'}
          - {value: 1, labels: '{alertname="OutboxOtherSlotHoldsWAL", pipeline="shared"}'}

  - name: a connector that is down is told from one that is silent
    interval: 1m
    input_series:
      - {series: 'outbox_router_ready{pipeline="calm"}', values: 1x90}
      - {series: 'outbox_router_connector_healthy{pipeline="failed"}', values: 0x60}
      - {series: 'outbox_router_connector_state{pipeline="failed", state="running"}', values: 0x60}
      - {series: 'outbox_router_connector_healthy{pipeline="flapping"}', values: 0x60}
      - {series: 'outbox_router_connector_state{pipeline="flapping", state="running"}', values: 1 0 1 0 1 0 1 0 1 0 1 0 1 0 1 0 1 0 1 0 1 0 1 0 1 0 1 0 1 0 1 0 1 0 1 0 1 0 1 0 1 0 1 0 1 0 1 0 1 0 1 0 1 0 1 0 1 0 1 0 1 0}
      - {series: 'outbox_router_connector_healthy{pipeline="silent"}', values: 0x60}
      - {series: 'outbox_router_connector_state{pipeline="silent", state="running"}', values: 1x60}
    promql_expr_test:
      - expr: *firing
        eval_time: 5m
        exp_samples:
          - {value: 1, labels: '{alertname="OutboxConnectorDown", pipeline="failed"}'}
          - {value: 1, labels: '{alertname="OutboxConnectorSilent", pipeline="silent"}'}
          - {value: 1, labels: '{alertname="OutboxConnectorSilent", pipeline="flapping"}'}

  - name: trouble in Kafka
    interval: 1m
    input_series:
      - {series: 'outbox_router_ready{pipeline="calm"}', values: 1x90}
      - {series: 'outbox_router_kafka_up{pipeline="down"}', values: 0x60}
      - {series: 'outbox_router_kafka_connections_total{pipeline="password", result="unauthenticated"}', values: 0+5x60}
      - {series: 'outbox_router_sends_total{pipeline="acl", result="unauthorized"}', values: 0+5x60}
      - {series: 'outbox_router_topics_unusable{pipeline="missing", stage="topics"}', values: 1x60}
      - {series: 'outbox_router_under_replicated_partitions{pipeline="thin", stage="raw_topic"}', values: 2x60}
      - {series: 'outbox_router_offline_partitions{pipeline="offline", stage="topics"}', values: 1x60}
      - {series: 'outbox_router_source_partitions_changed{pipeline="grown"}', values: 1x60}
    promql_expr_test:
      - expr: *firing
        eval_time: 10m
        exp_samples:
          - {value: 1, labels: '{alertname="OutboxKafkaUnreachable", pipeline="down"}'}
          - {value: 1, labels: '{alertname="OutboxKafkaRefusesAccess", pipeline="password"}'}
          - {value: 1, labels: '{alertname="OutboxKafkaRefusesAccess", pipeline="acl"}'}
          - {value: 1, labels: '{alertname="OutboxTopicUnusable", pipeline="missing"}'}
          - {value: 1, labels: '{alertname="OutboxUnderReplicated", pipeline="thin"}'}
          - {value: 1, labels: '{alertname="OutboxPartitionsOffline", pipeline="offline"}'}
          - {value: 1, labels: '{alertname="OutboxRawPartitionsChanged", pipeline="grown"}'}

  - name: trouble in the router
    interval: 1m
    input_series:
      - {series: 'outbox_router_ready{pipeline="waiting", instance="a"}', values: 0x60}
      - {series: 'outbox_router_ready{pipeline="waiting", instance="b"}', values: 1x60}
      - {series: 'outbox_router_source_gaps_total{pipeline="expired", cause="retention"}', values: 1x60}
      - {series: 'outbox_router_dead_letters_lost{pipeline="deleted"}', values: 2x60}
      - {series: 'outbox_router_reload_failed{pipeline="typo"}', values: 1x60}
      - {series: 'outbox_router_partitions_paused{pipeline="paused"}', values: 1x60}
      - {series: 'outbox_router_group_overdue_records{pipeline="slow"}', values: 900x60}
      - {series: 'outbox_router_lookups_total{pipeline="registry", kind="subject", result="failed"}', values: 0+5x60}
      - {series: 'outbox_router_dead_letters_open{pipeline="letters", instance="a"}', values: NaN NaN NaN NaN NaN NaN NaN NaN NaN NaN NaN NaN NaN NaN NaN NaN}
      - {series: 'outbox_router_dead_letters_open{pipeline="letters", instance="b"}', values: 3x60}
    promql_expr_test:
      - expr: *firing
        eval_time: 12m
        exp_samples:
          - {value: 1, labels: '{alertname="OutboxRouterWaiting", pipeline="waiting"}'}
          - {value: 1, labels: '{alertname="OutboxRawRecordsLost", pipeline="expired"}'}
          - {value: 1, labels: '{alertname="OutboxDeadLettersLost", pipeline="deleted"}'}
          - {value: 1, labels: '{alertname="OutboxReloadFailed", pipeline="typo"}'}
          - {value: 1, labels: '{alertname="OutboxPartitionPaused", pipeline="paused"}'}
          - {value: 1, labels: '{alertname="OutboxRouterLagging", pipeline="slow"}'}
          - {value: 1, labels: '{alertname="OutboxRegistryFailing", pipeline="registry"}'}
          - {value: 1, labels: '{alertname="OutboxDeadLetters", pipeline="letters"}'}
    alert_rule_test:
      - alertname: OutboxDeadLetters
        eval_time: 12m
        exp_alerts:
          - exp_labels: {pipeline: letters, severity: warning}
            exp_annotations: {summary: Pipeline letters has 3 open dead letters., runbook_url: "docs/runbook.md#dead-letters"}

  - name: events that are missing, late or repeated
    interval: 1m
    input_series:
      - {series: 'outbox_router_ready{pipeline="calm"}', values: 1x90}
      - {series: 'outbox_router_missing_events{pipeline="gap"}', values: 3x60}
      - {series: 'outbox_router_oldest_pending_seconds{pipeline="late"}', values: 0+60x60}
      - {series: 'outbox_router_repeats_unchecked_total{pipeline="snapshot"}', values: 0x5 900x55}
      - {series: 'outbox_router_stream_restarts_total{pipeline="loop"}', values: 0+1x60}
    promql_expr_test:
      - expr: *firing
        eval_time: 15m
        exp_samples:
          - {value: 1, labels: '{alertname="OutboxEventsMissing", pipeline="gap"}'}
          - {value: 1, labels: '{alertname="OutboxEventsPending", pipeline="late"}'}
          - {value: 1, labels: '{alertname="OutboxRepeatsUnchecked", pipeline="snapshot"}'}
          - {value: 1, labels: '{alertname="OutboxRouterRestarting", pipeline="loop"}'}

  - name: a pipeline is gone only when its last instance is
    interval: 1m
    input_series:
      - {series: 'outbox_router_ready{pipeline="gone"}', values: 1x5 stale}
      - {series: 'outbox_router_ready{pipeline="scaled", instance="a"}', values: 1x5 stale}
      - {series: 'outbox_router_ready{pipeline="scaled", instance="b"}', values: 1x60}
    promql_expr_test:
      - expr: *firing
        eval_time: 7m
        exp_samples: []
      - expr: *firing
        eval_time: 8m
        exp_samples:
          - {value: 1, labels: '{alertname="OutboxRouterGone", pipeline="gone"}'}
      - expr: *firing
        eval_time: 60m
        exp_samples:
          - {value: 1, labels: '{alertname="OutboxRouterGone", pipeline="gone"}'}

  - name: no router was ever scraped
    interval: 1m
    input_series:
      - {series: 'up{job="outbox-router"}', values: 0x60}
    promql_expr_test:
      - expr: *firing
        eval_time: 10m
        exp_samples:
          - {value: 1, labels: '{alertname="OutboxNoRouterScraped"}'}
