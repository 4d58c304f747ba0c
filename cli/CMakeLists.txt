pkg_check_modules(cli_needs REQUIRED IMPORTED_TARGET libcurl>=7.80 libmd libmicrohttpd smartcols)
find_library(CSV_LIBRARY csv REQUIRED)

add_subdirectory(simulate/model)
add_subdirectory(suggest)

add_executable(tidegate_cli
  check.c command.c instance_choice.c main.c pipe.c
  client/controls.c client/daemon.c client/gates.c client/history.c client/positions.c
  client/fleet_status.c client/progress.c client/routers.c client/runs.c client/status.c
  client/wait.c
  fleet/compaction.c fleet/digest.c fleet/etcd.c fleet/etcd_answer.c fleet/etcd_gateway.c
  fleet/etcd_split.c fleet/etcd_url.c fleet/outsider.c fleet/settings.c
  client/fleet_answer.c fleet/control.c fleet/controls.c fleet/controls_local.c
  fleet/controls_request.c fleet/controls_write.c
  fleet/fleet.c fleet/follower.c fleet/leader.c fleet/lease.c fleet/records.c fleet/report.c
  fleet/roster.c fleet/stops.c
  fleet/verdicts.c fleet/verdicts_json.c fleet/verdicts_table.c
  input/answer.c input/columns.c input/credentials.c input/lines.c input/non_data.c
  input/small_file.c input/utf16.c
  io/capture.c io/fetch.c io/lifeline.c io/process.c
  output/table.c
  reference/reference.c reference/tables.c
  route/preview.c route/report_request.c route/report_sample.c route/route.c route/sample.c
  route/shares.c
  run/anchor.c run/byte_size.c run/copier.c run/followed_monitor.c run/freezer.c run/hold.c
  run/launch.c run/local_monitor.c run/pacing.c run/pacing_config.c run/pacing_options.c
  run/pacing_state.c run/process_tree.c run/progress_line.c run/quota_guard.c run/run.c
  run/sampler.c run/throttle.c run/watchdog.c run/watchdog_link.c run/watchdog_process.c
  serve/actuation.c serve/actuator.c serve/cgroup_usage.c serve/command_line.c serve/connections.c
  serve/control_file.c serve/counter.c serve/exposition.c serve/freno.c serve/handover.c
  serve/http.c serve/interval.c serve/job.c serve/job_warnings.c serve/label_set.c serve/log.c
  serve/observation.c serve/promql.c
  serve/scheduler.c serve/scheduler_report.c serve/series.c serve/serve.c serve/settings.c
  serve/sockets.c serve/source.c serve/source_http.c serve/source_local.c serve/source_settings.c
  serve/task.c serve/work_queue.c serve/working_directory.c
  simulate/candidate.c simulate/cells.c simulate/chart.c simulate/driver.c simulate/labels.c
  simulate/read_csv.c simulate/read_json.c simulate/read_prometheus.c simulate/reader.c
  simulate/recording.c simulate/replay.c simulate/report.c simulate/simulate.c
  simulate/recording_options.c simulate/simulation.c
  suggest/inputs.c suggest/report.c suggest/suggest.c suggest/wording.c)
target_include_directories(tidegate_cli PRIVATE .)
# resolv is the part of the C library that has base64.
target_link_libraries(tidegate_cli PRIVATE tidegate_host_groups tidegate_suggest
  tidegate tidegate_json tidegate_model PkgConfig::cli_needs ${CSV_LIBRARY} resolv Threads::Threads)
set_target_properties(tidegate_cli PROPERTIES OUTPUT_NAME tidegate)
add_dependencies(tidegate_cli tidegate_adaptive tidegate_classic)
