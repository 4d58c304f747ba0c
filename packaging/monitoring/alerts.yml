# Alert rules for Prometheus. docs/monitoring.md says what to do about each.
groups:
  - name: tidegate
    rules:
      # The daemon also fails a scrape while its ticks have stopped.
      - alert: TidegateDown
        expr: up == 0 and on (job, instance) last_over_time(tidegate_last_reload_ok[1d])
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} is down or stuck, so no limit follows the load."

      # Only NaN differs from itself. A monitor that has never ticked has lost nothing.
      - alert: TidegateSignalLost
        expr: |
          tidegate_monitor_active == 1
          and (
            tidegate_monitor_signal != tidegate_monitor_signal
            or count without (signal) (tidegate_monitor_signal_ratio != tidegate_monitor_signal_ratio)
          )
          and sum without (action) (tidegate_monitor_ticks_total) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Monitor {{ $labels.monitor }} on {{ $labels.instance }} has lost a signal."

      # An idle job can rest at its floor, so this also asks that something pushes it down.
      - alert: TidegateStuckAtFloor
        expr: |
          tidegate_monitor_limit <= tidegate_monitor_min_limit
          and tidegate_monitor_min_limit < tidegate_monitor_max_limit
          and tidegate_monitor_active == 1
          and tidegate_monitor_manual == 0
          and sum without (action) (
            rate(tidegate_monitor_ticks_total{action=~"down|force_min|stop"}[10m])
          ) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "Monitor {{ $labels.monitor }} on {{ $labels.instance }} is stuck at its floor."

      - alert: TidegateReloadFailed
        expr: tidegate_last_reload_ok == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} refused its file, and would refuse it at a restart."

      - alert: TidegateCutoverOverdue
        expr: tidegate_cutover_age_seconds > 2 * 3600 and tidegate_cutover_open > 0
        labels: {severity: warning}
        annotations:
          summary: "Gate {{ $labels.gate }} on {{ $labels.instance }} has held a cut-over for {{ $value | humanizeDuration }}."

      - alert: TidegateRecordUnresolved
        expr: tidegate_maintenance_unresolved > 0
        for: 15m
        labels: {severity: critical}
        annotations:
          summary: "Gate {{ $labels.gate }} on {{ $labels.instance }} cannot tell whether a run was published."

      - alert: TidegateActuatorFailing
        expr: tidegate_actuator_ok == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "Monitor {{ $labels.monitor }} on {{ $labels.instance }} cannot apply its limit."

      - alert: TidegatePauseForgotten
        expr: tidegate_monitor_manual == 1
        for: 12h
        labels: {severity: warning}
        annotations:
          summary: "Monitor {{ $labels.monitor }} on {{ $labels.instance }} is still paused or fixed by an operator."

      - alert: TidegateDeadlineAtRisk
        expr: tidegate_monitor_deadline_at_risk == 1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "Monitor {{ $labels.monitor }} on {{ $labels.instance }} is forecast to miss its deadline."

      - alert: TidegateFleetCutOff
        expr: tidegate_fleet_connected == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} is cut off from etcd, and does not hear the fleet's pauses."

      # Files differ for a while whenever a change is rolled out.
      - alert: TidegateFleetFileDiffers
        expr: tidegate_fleet_file_differs == 1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has other settings than most of its fleet."
