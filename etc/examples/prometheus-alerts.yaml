# Alert rules for Prometheus: name this file under rule_files. docs/metrics.md explains the metrics.
groups:
  - name: keelson
    rules:
      - alert: KeelsonBacklog
        expr: keelson_queue_age_seconds > 300
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: Records in queue {{ $labels.queue }} of {{ $labels.instance }} are over 5 minutes old. queue:list says why.

      - alert: KeelsonQueueNearlyFull
        expr: keelson_queue_bytes / keelson_queue_limit_bytes > 0.8
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: Queue {{ $labels.queue }} of {{ $labels.instance }} is over 80% full, and will soon hold up its senders.

      - alert: KeelsonRouteFailing
        expr: increase(keelson_route_dead_letters_total[10m]) > 0
        labels: { severity: warning }
        annotations:
          summary: Route {{ $labels.route }} of {{ $labels.instance }} makes dead letters. dlq:list says why.

      # This one lasts until someone has dealt with them, and also finds those from before the first scrape.
      - alert: KeelsonDeadLetters
        expr: keelson_dead_letters > 0
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: Dead letters wait in {{ $labels.instance }}. Replay or purge them.

      - alert: KeelsonFileCancelled
        expr: increase(keelson_workflow_cancelled_files_total[1h]) > 0
        labels: { severity: warning }
        annotations:
          summary: A file of {{ $labels.component }} on {{ $labels.instance }} was cancelled. The reason lies beside it.

      # NAME:write waits whenever a destination is away, which is for KeelsonBacklog to report.
      - alert: KeelsonRouteStalled
        expr: keelson_route_age_seconds{route!~".+:write"} > 60
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: Records are stuck at route {{ $labels.route }} of {{ $labels.instance }}. route:list says why.

      - alert: KeelsonNotReady
        expr: keelson_ready == 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: A part of {{ $labels.instance }} does not run. /health/ready says which.

      # The machines of one job are meant to be alike. The wait lets a change reach them all.
      - alert: KeelsonConfigDrift
        expr: count by (job) (count_values by (job) ("hash", keelson_config_hash)) > 1
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: Job {{ $labels.job }} runs {{ $value }} configurations. keelson_component_config_hash shows where they differ.

      - alert: KeelsonChangeRefused
        expr: keelson_component_change_refused == 1
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: A change to {{ $labels.component }} of {{ $labels.instance }} was refused, and would fail at a restart.
