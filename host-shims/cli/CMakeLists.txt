pkg_check_modules(cli_needs REQUIRED IMPORTED_TARGET libcurl libmicrohttpd)
find_library(CSV_LIBRARY csv REQUIRED)

add_executable(tidegate_cli
  answer.c capture.c check.c choice.c columns.c command.c fetch.c lines.c main.c pipe.c process.c
  furniture.c small_file.c utf16.c
  client/controls.c client/daemon.c client/gates.c client/history.c client/positions.c
  client/progress.c client/routers.c client/runs.c client/status.c client/table.c client/wait.c
  reference/reference.c reference/tables.c ../postgres/declarations.c ../redis/declarations.c
  route/preview.c route/report_request.c route/report_sample.c route/route.c route/sample.c
  route/shares.c
  serve/actuator.c serve/advice.c serve/command_line.c serve/control_file.c serve/duty.c
  serve/cgroup_usage.c serve/exposition.c
  serve/freno.c serve/http.c serve/job.c serve/log.c serve/pacer.c serve/pacer_report.c
  serve/serve.c serve/settings.c serve/sockets.c serve/source.c serve/source_settings.c
  serve/connections.c serve/folder.c serve/handover.c
  serve/actuation.c serve/errand.c serve/work_queue.c
  serve/counter.c serve/interval.c serve/label_set.c serve/series.c serve/source_http.c
  serve/source_local.c
  trial/cells.c trial/chart.c trial/contender.c trial/recording.c trial/replay.c trial/report.c
  trial/labels.c trial/read_csv.c trial/read_json.c trial/read_prometheus.c trial/reader.c
  trial/simulate.c trial/trial.c)
target_include_directories(tidegate_cli PRIVATE .)
target_link_libraries(tidegate_cli PRIVATE
  tidegate_json tidegate_model PkgConfig::cli_needs ${CSV_LIBRARY} Threads::Threads)
set_target_properties(tidegate_cli PROPERTIES OUTPUT_NAME tidegate)
add_dependencies(tidegate_cli tidegate_adaptive tidegate_classic)
