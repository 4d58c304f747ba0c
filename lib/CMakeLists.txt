add_subdirectory(util)
add_subdirectory(host_groups)

pkg_check_modules(core_needs REQUIRED IMPORTED_TARGET libconfig libmd sqlite3>=3.37)

add_library(tidegate SHARED
  config/binder.c config/declarations.c config/document.c config/guard.c config/scalar.c
  config/trusted_file.c
  core/binding.c core/clock.c core/describe.c core/generation.c core/instance.c core/kind.c
  core/library.c core/policy.c core/preparation.c core/retirement.c core/shared_state.c
  core/status.c core/stored_controls.c
  gate/gate.c
  gate/cutover/agreed.c gate/cutover/arbiter.c gate/cutover/consultation.c
  gate/cutover/audit.c gate/cutover/controls.c gate/cutover/cutover_table.c gate/cutover/decide.c
  gate/cutover/divergences.c gate/cutover/kind.c gate/cutover/starts.c gate/cutover/status.c
  gate/cutover/verdict.c
  gate/maintenance/kind.c gate/maintenance/names.c gate/maintenance/record.c
  gate/maintenance/recovery.c gate/maintenance/requests.c gate/maintenance/run_table.c
  gate/maintenance/runner.c gate/maintenance/status.c gate/maintenance/step.c
  gate/maintenance/stored_runs.c gate/maintenance/submit.c
  gate/reassign/reassign.c
  metrics/prometheus.c metrics/snapshot.c
  monitor/accounts.c monitor/client_reports.c monitor/shared_budget.c
  monitor/check.c monitor/clients.c monitor/controls.c monitor/facts.c monitor/forecast.c
  monitor/history.c monitor/kind.c monitor/meters.c monitor/metrics.c monitor/pacer.c
  monitor/quota_meter.c monitor/settings.c monitor/signals.c monitor/status.c
  monitor/stored_actions.c monitor/tick.c monitor/wait_meter.c
  monitor/member_readings.c monitor/members.c monitor/membership.c
  monitor/day.c monitor/day_report.c monitor/minute.c
  reload/binding_build.c reload/catalogue.c reload/descriptor.c reload/elf_check.c
  reload/generation_build.c reload/kinds.c reload/loader.c reload/open.c reload/policy_search.c
  reload/refresh.c reload/reload.c reload/snapshot.c
  router/answer.c router/backend_table.c router/caller.c router/closed_backends.c
  router/commits.c router/kind.c router/pins.c router/queue.c router/route.c router/settings.c
  router/status.c
  store/commit.c store/copies.c store/open.c store/schema.c store/statement.c)
# The rules that apply when a policy lacks an optional call.
target_sources(tidegate PRIVATE
  ../plugin/gate/maintenance/overload.c ../plugin/monitor/division.c ../plugin/monitor/fair_share.c)
target_include_directories(tidegate PRIVATE ${PROJECT_SOURCE_DIR})
add_library(tidegate::tidegate ALIAS tidegate)
target_link_libraries(tidegate
  PUBLIC tidegate::headers
  PRIVATE tidegate_util PkgConfig::core_needs Threads::Threads ${CMAKE_DL_LIBS})
target_compile_definitions(tidegate PRIVATE $<$<CONFIG:Debug>:TIDEGATE_DEBUG>)
target_link_options(tidegate PRIVATE
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/libtidegate.map
  LINKER:--no-undefined-version LINKER:-Bsymbolic)
set_target_properties(tidegate PROPERTIES
  VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR} INSTALL_RPATH ""
  LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/libtidegate.map)
# A project that builds only its own host still needs the policies when it runs.
add_dependencies(tidegate tidegate_adaptive tidegate_classic)

add_subdirectory(requests)
