# For `promtool test rules`. Each alert fires when it should, and stays quiet in its near misses.
rule_files: [../../packaging/monitoring/alerts.yml]
evaluation_interval: 1m

tests:
  - name: down, but not another program's target
    interval: 1m
    input_series:
      - {series: 'up{instance="db"}', values: 1 1 0x10 1}
      - {series: 'tidegate_last_reload_ok{instance="db"}', values: 1 1 stale}
      - {series: 'up{instance="web"}', values: 0x20}
    alert_rule_test:
      - {alertname: TidegateDown, eval_time: 3m}
      - alertname: TidegateDown
        eval_time: 12m
        exp_alerts:
          - exp_labels: {instance: db, severity: critical}
            exp_annotations: {summary: "db is down or stuck, so no limit follows the load."}
      - {alertname: TidegateDown, eval_time: 13m}

  - name: signal lost
    interval: 1m
    input_series:
      - {series: 'tidegate_monitor_active{instance="db",monitor="lost"}', values: 1x20}
      - {series: 'tidegate_monitor_signal{instance="db",monitor="lost"}', values: 4 4 NaN NaN NaN NaN NaN NaN NaN 4}
      - {series: 'tidegate_monitor_ticks_total{instance="db",monitor="lost",action="up"}', values: 9x20}
      - {series: 'tidegate_monitor_active{instance="db",monitor="second"}', values: 1x20}
      - {series: 'tidegate_monitor_signal{instance="db",monitor="second"}', values: 4x20}
      - {series: 'tidegate_monitor_signal_ratio{instance="db",monitor="second",signal="lag"}', values: 1 1 NaN NaN NaN NaN NaN NaN NaN 1}
      - {series: 'tidegate_monitor_ticks_total{instance="db",monitor="second",action="stop"}', values: 0+60x20}
      - {series: 'tidegate_monitor_active{instance="db",monitor="unused"}', values: 1x20}
      - {series: 'tidegate_monitor_signal{instance="db",monitor="unused"}', values: NaN NaN NaN NaN NaN NaN NaN NaN NaN}
      - {series: 'tidegate_monitor_ticks_total{instance="db",monitor="unused",action="up"}', values: 0x20}
      - {series: 'tidegate_monitor_active{instance="db",monitor="off"}', values: 0x20}
      - {series: 'tidegate_monitor_signal{instance="db",monitor="off"}', values: NaN NaN NaN NaN NaN NaN NaN NaN NaN}
      - {series: 'tidegate_monitor_ticks_total{instance="db",monitor="off",action="off"}', values: 0+60x20}
    alert_rule_test:
      - {alertname: TidegateSignalLost, eval_time: 6m}
      - alertname: TidegateSignalLost
        eval_time: 7m
        exp_alerts:
          - exp_labels: {instance: db, monitor: lost, severity: warning}
            exp_annotations: {summary: Monitor lost on db has lost a signal.}
          - exp_labels: {instance: db, monitor: second, severity: warning}
            exp_annotations: {summary: Monitor second on db has lost a signal.}
      - {alertname: TidegateSignalLost, eval_time: 9m}

  - name: stuck at the floor, until the limit rises
    interval: 1m
    input_series:
      - {series: 'tidegate_monitor_limit{instance="db",monitor="m"}', values: 5x35 6x5}
      - &floor {series: 'tidegate_monitor_min_limit{instance="db",monitor="m"}', values: 5x40}
      - &ceiling {series: 'tidegate_monitor_max_limit{instance="db",monitor="m"}', values: 100x40}
      - &active {series: 'tidegate_monitor_active{instance="db",monitor="m"}', values: 1x40}
      - &unpaused {series: 'tidegate_monitor_manual{instance="db",monitor="m"}', values: 0x40}
      - &pushed {series: 'tidegate_monitor_ticks_total{instance="db",monitor="m",action="down"}', values: 0+60x40}
    alert_rule_test:
      - {alertname: TidegateStuckAtFloor, eval_time: 30m}
      - alertname: TidegateStuckAtFloor
        eval_time: 31m
        exp_alerts:
          - exp_labels: {instance: db, monitor: m, severity: warning}
            exp_annotations: {summary: Monitor m on db is stuck at its floor.}
      - {alertname: TidegateStuckAtFloor, eval_time: 36m}

  - name: resting at the floor
    interval: 1m
    input_series:
      - &low {series: 'tidegate_monitor_limit{instance="db",monitor="m"}', values: 5x40}
      - *floor
      - *ceiling
      - *active
      - *unpaused
      - {series: 'tidegate_monitor_ticks_total{instance="db",monitor="m",action="hold"}', values: 0+60x40}
    alert_rule_test: &not_stuck [{alertname: TidegateStuckAtFloor, eval_time: 35m}]

  - name: held at the floor by an operator
    interval: 1m
    input_series:
      [*low, *floor, *ceiling, *active, *pushed,
       {series: 'tidegate_monitor_manual{instance="db",monitor="m"}', values: 1x40}]
    alert_rule_test: *not_stuck

  - name: a floor that is also the ceiling
    interval: 1m
    input_series:
      [*low, *floor, *active, *unpaused, *pushed,
       {series: 'tidegate_monitor_max_limit{instance="db",monitor="m"}', values: 5x40}]
    alert_rule_test: *not_stuck

  - name: reload failed
    interval: 1m
    input_series:
      - {series: 'tidegate_last_reload_ok{instance="db"}', values: 1 0x6 1}
    alert_rule_test:
      - {alertname: TidegateReloadFailed, eval_time: 5m}
      - alertname: TidegateReloadFailed
        eval_time: 6m
        exp_alerts:
          - exp_labels: {instance: db, severity: warning}
            exp_annotations: {summary: "db refused its file, and would refuse it at a restart."}
      - {alertname: TidegateReloadFailed, eval_time: 8m}

  - name: cut-over overdue
    interval: 1m
    input_series:
      - {series: 'tidegate_cutover_age_seconds{instance="db",gate="g"}', values: 7140+60x3}
      - {series: 'tidegate_cutover_open{instance="db",gate="g"}', values: 1 1 1 0}
    alert_rule_test:
      - {alertname: TidegateCutoverOverdue, eval_time: 1m}
      - alertname: TidegateCutoverOverdue
        eval_time: 2m
        exp_alerts:
          - exp_labels: {instance: db, gate: g, severity: warning}
            exp_annotations: {summary: Gate g on db has held a cut-over for 2h 1m 0s.}
      - {alertname: TidegateCutoverOverdue, eval_time: 3m}

  - name: record unresolved
    interval: 1m
    input_series:
      - {series: 'tidegate_maintenance_unresolved{instance="db",gate="g"}', values: 2x15 0}
    alert_rule_test:
      - {alertname: TidegateRecordUnresolved, eval_time: 14m}
      - alertname: TidegateRecordUnresolved
        eval_time: 15m
        exp_alerts:
          - exp_labels: {instance: db, gate: g, severity: critical}
            exp_annotations: {summary: Gate g on db cannot tell whether a run was published.}
      - {alertname: TidegateRecordUnresolved, eval_time: 16m}

  - name: actuator failing, pause forgotten and deadline at risk
    interval: 1m
    input_series:
      - {series: 'tidegate_actuator_ok{instance="db",monitor="m",actuator="0"}', values: 1x10}
      - {series: 'tidegate_actuator_ok{instance="db",monitor="m",actuator="1"}', values: 0x10}
      - {series: 'tidegate_monitor_manual{instance="db",monitor="m"}', values: 1x720}
      - {series: 'tidegate_monitor_deadline_at_risk{instance="db",monitor="m"}', values: 1x30}
    alert_rule_test:
      - {alertname: TidegateActuatorFailing, eval_time: 4m}
      - alertname: TidegateActuatorFailing
        eval_time: 5m
        exp_alerts:
          - exp_labels: {instance: db, monitor: m, actuator: "1", severity: critical}
            exp_annotations: {summary: Monitor m on db cannot apply its limit.}
      - {alertname: TidegatePauseForgotten, eval_time: 11h}
      - alertname: TidegatePauseForgotten
        eval_time: 12h
        exp_alerts:
          - exp_labels: {instance: db, monitor: m, severity: warning}
            exp_annotations: {summary: Monitor m on db is still paused or fixed by an operator.}
      - {alertname: TidegateDeadlineAtRisk, eval_time: 29m}
      - alertname: TidegateDeadlineAtRisk
        eval_time: 30m
        exp_alerts:
          - exp_labels: {instance: db, monitor: m, severity: warning}
            exp_annotations: {summary: Monitor m on db is forecast to miss its deadline.}

  - name: cut off from etcd, but not for a moment
    interval: 1m
    input_series:
      - {series: 'tidegate_fleet_connected{instance="db"}', values: 1 0 0 0 1}
      - {series: 'tidegate_fleet_connected{instance="web"}', values: 1 0 1 0 1}
    alert_rule_test:
      - {alertname: TidegateFleetCutOff, eval_time: 2m}
      - alertname: TidegateFleetCutOff
        eval_time: 3m
        exp_alerts:
          - exp_labels: {instance: db, severity: critical}
            exp_annotations: {summary: "db is cut off from etcd, and does not hear the fleet's pauses."}
      - {alertname: TidegateFleetCutOff, eval_time: 4m}

  - name: a file that differs, but not during a roll-out
    interval: 1m
    input_series:
      - {series: 'tidegate_fleet_file_differs{instance="db"}', values: 1x30 0}
      - {series: 'tidegate_fleet_file_differs{instance="web"}', values: 1x20 0x10}
    alert_rule_test:
      - {alertname: TidegateFleetFileDiffers, eval_time: 29m}
      - alertname: TidegateFleetFileDiffers
        eval_time: 30m
        exp_alerts:
          - exp_labels: {instance: db, severity: warning}
            exp_annotations: {summary: db has other settings than most of its fleet.}
      - {alertname: TidegateFleetFileDiffers, eval_time: 31m}
