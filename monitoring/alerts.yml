# Alerts are raised once for each pipeline, however many instances it has.
# runbook_url is relative to the repository: put the address of your copy in front.
groups:
  - name: outbox-source
    rules:
      - alert: OutboxDatabaseUnreachable
        expr: min by (pipeline) (outbox_router_database_up) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The database of pipeline {{ $labels.pipeline }} cannot be read, so its slot is not watched.
          runbook_url: docs/runbook.md#database-unreachable

      - alert: OutboxSlotLost
        expr: max by (pipeline) (outbox_router_slot_verdict{verdict=~"lost|missing"}) == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: The slot of pipeline {{ $labels.pipeline }} is lost or missing, so new events are not captured.
          runbook_url: docs/runbook.md#slot-lost

      - alert: OutboxSlotAtRisk
        expr: max by (pipeline) (outbox_router_slot_verdict{verdict="at_risk"}) == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: The slot of pipeline {{ $labels.pipeline }} is about to be lost.
          runbook_url: docs/runbook.md#slot-at-risk

      - alert: OutboxSlotStalled
        expr: max by (pipeline) (outbox_router_slot_verdict{verdict="stalled"}) == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The slot of pipeline {{ $labels.pipeline }} has stalled, and WAL piles up.
          runbook_url: docs/runbook.md#slot-behind

      - alert: OutboxSlotLagging
        expr: max by (pipeline) (outbox_router_slot_verdict{verdict="lagging"}) == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The slot of pipeline {{ $labels.pipeline }} is falling behind.
          runbook_url: docs/runbook.md#slot-behind

      - alert: OutboxPossibleGap
        expr: max by (pipeline) (outbox_router_slot_possible_gap) == 1
        labels: {severity: critical}
        annotations:
          summary: Pipeline {{ $labels.pipeline }} may have passed over events.
          runbook_url: docs/runbook.md#possible-gap

      - alert: OutboxWALGrowing
        expr: |
          max by (pipeline) (min_over_time(outbox_router_slot_retained_bytes[10m])) > 1024 ^ 3
          and max by (pipeline) (outbox_router_slot_growth_bytes_per_second) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: The slot of pipeline {{ $labels.pipeline }} retains {{ $value | humanize1024 }}B of WAL, and growing.
          runbook_url: docs/runbook.md#wal-growing

      - alert: OutboxOtherSlotHoldsWAL
        expr: max by (pipeline) (outbox_router_other_slots_retained_bytes) > 10 * 1024 ^ 3
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Another slot retains {{ $value | humanize1024 }}B of WAL on the server of pipeline {{ $labels.pipeline }}.
          runbook_url: docs/runbook.md#wal-growing

      - alert: OutboxConnectorDown
        expr: min by (pipeline) (outbox_router_connector_state{state="running"}) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The connector of pipeline {{ $labels.pipeline }} is not running, or Kafka Connect does not answer.
          runbook_url: docs/runbook.md#connector-down

      - alert: OutboxConnectorSilent
        expr: |
          min by (pipeline) (outbox_router_connector_healthy) == 0
          and max by (pipeline) (max_over_time(outbox_router_connector_state{state="running"}[3m])) == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The connector of pipeline {{ $labels.pipeline }} says that it runs, or keeps restarting, and has no fresh heartbeat.
          runbook_url: docs/runbook.md#connector-silent

  - name: outbox-kafka
    rules:
      - alert: OutboxKafkaUnreachable
        expr: min by (pipeline) (outbox_router_kafka_up) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Kafka does not answer a router of pipeline {{ $labels.pipeline }}.
          runbook_url: docs/runbook.md#kafka-unreachable

      - alert: OutboxKafkaRefusesAccess
        expr: |
          sum by (pipeline) (increase(outbox_router_kafka_connections_total{result="unauthenticated"}[5m])) > 0
          or sum by (pipeline) (increase(outbox_router_sends_total{result="unauthorized"}[5m])) > 0
        labels: {severity: warning}
        annotations:
          summary: Kafka refuses the credentials or the records of pipeline {{ $labels.pipeline }}.
          runbook_url: docs/runbook.md#kafka-refuses-access

      - alert: OutboxTopicUnusable
        expr: max by (pipeline, stage) (outbox_router_topics_unusable) > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: A topic of pipeline {{ $labels.pipeline }} is missing or forbidden, at stage {{ $labels.stage }}.
          runbook_url: docs/runbook.md#topic-missing

      - alert: OutboxUnderReplicated
        expr: max by (pipeline, stage) (outbox_router_under_replicated_partitions) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Pipeline {{ $labels.pipeline }} has under-replicated partitions, at stage {{ $labels.stage }}.
          runbook_url: docs/runbook.md#partitions-out-of-sync

      - alert: OutboxPartitionsOffline
        expr: max by (pipeline, stage) (outbox_router_offline_partitions) > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: Pipeline {{ $labels.pipeline }} has partitions without a leader, at stage {{ $labels.stage }}.
          runbook_url: docs/runbook.md#partitions-out-of-sync

      - alert: OutboxRawPartitionsChanged
        expr: max by (pipeline) (outbox_router_source_partitions_changed) == 1
        labels: {severity: warning}
        annotations:
          summary: The raw topic of pipeline {{ $labels.pipeline }} has a new partition count, so events may be out of order.
          runbook_url: docs/runbook.md#raw-partitions-changed

      # Not increase(): a gap is often found at the start, before the first scrape.
      - alert: OutboxRawRecordsLost
        expr: sum by (pipeline) (outbox_router_source_gaps_total) > 0
        labels: {severity: critical}
        annotations:
          summary: Raw records of pipeline {{ $labels.pipeline }} were gone before they were routed.
          runbook_url: docs/runbook.md#raw-records-lost

  - name: outbox-router
    rules:
      - alert: OutboxRouterGone
        expr: |
          count by (pipeline) (last_over_time(outbox_router_ready[1d]))
          unless count by (pipeline) (outbox_router_ready)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No router of pipeline {{ $labels.pipeline }} answers Prometheus.
          runbook_url: docs/runbook.md#router-gone

      - alert: OutboxNoRouterScraped
        expr: absent(outbox_router_ready)
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: Prometheus scrapes no router at all, so no other outbox alert can fire.
          runbook_url: docs/runbook.md#router-gone

      - alert: OutboxRouterWaiting
        expr: min by (pipeline) (outbox_router_ready) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: A router of pipeline {{ $labels.pipeline }} is waiting, so events are held up.
          runbook_url: docs/runbook.md#router-waiting

      - alert: OutboxPartitionPaused
        expr: sum by (pipeline) (outbox_router_partitions_paused) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Pipeline {{ $labels.pipeline }} has a paused raw partition.
          runbook_url: docs/runbook.md#router-waiting

      - alert: OutboxRouterLagging
        expr: max by (pipeline) (outbox_router_group_overdue_records) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Pipeline {{ $labels.pipeline }} has {{ $value | humanize }} records that have waited for over a minute.
          runbook_url: docs/runbook.md#router-lagging

      - alert: OutboxRegistryFailing
        expr: sum by (pipeline) (increase(outbox_router_lookups_total{kind="subject", result="failed"}[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The Schema Registry does not answer pipeline {{ $labels.pipeline }}.
          runbook_url: docs/runbook.md#registry-failing

      - alert: OutboxReloadFailed
        expr: max by (pipeline) (outbox_router_reload_failed) == 1
        labels: {severity: warning}
        annotations:
          summary: A router of pipeline {{ $labels.pipeline }} has refused its new configuration.
          runbook_url: docs/runbook.md#reload-failed

      - alert: OutboxDeadLetters
        expr: max by (pipeline) (outbox_router_dead_letters_open) > 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: Pipeline {{ $labels.pipeline }} has {{ $value }} open dead letters.
          runbook_url: docs/runbook.md#dead-letters

      - alert: OutboxDeadLettersLost
        expr: max by (pipeline) (outbox_router_dead_letters_lost) > 0
        labels: {severity: critical}
        annotations:
          summary: The dead-letter topic of pipeline {{ $labels.pipeline }} was deleted with open letters in it.
          runbook_url: docs/runbook.md#topic-missing

      - alert: OutboxRouterRestarting
        expr: sum by (pipeline) (increase(outbox_router_stream_restarts_total[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: A router of pipeline {{ $labels.pipeline }} keeps starting again from its committed offsets.
          runbook_url: docs/runbook.md#router-restarting

      - alert: OutboxRepeatsUnchecked
        expr: sum by (pipeline) (increase(outbox_router_repeats_unchecked_total[1h])) > 0
        labels: {severity: warning}
        annotations:
          summary: Pipeline {{ $labels.pipeline }} has delivered events that may be repeats.
          runbook_url: docs/runbook.md#repeats-unchecked

      - alert: OutboxEventsMissing
        expr: max by (pipeline) (outbox_router_missing_events) > 0
        labels: {severity: critical}
        annotations:
          summary: Pipeline {{ $labels.pipeline }} has {{ $value }} committed events that are on no topic.
          runbook_url: docs/runbook.md#events-missing

      - alert: OutboxEventsPending
        expr: max by (pipeline) (outbox_router_oldest_pending_seconds) > 600
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: Pipeline {{ $labels.pipeline }} has had a row pending for {{ $value | humanizeDuration }}.
          runbook_url: docs/runbook.md#events-pending
