pkg_check_modules(core_needs REQUIRED IMPORTED_TARGET libconfig libmd sqlite3>=3.37)

add_library(tidegate SHARED
  binding.c binding_build.c describe.c generation.c generation_build.c given_text.c instance.c
  catalogue.c kind.c library.c meters.c pacer.c quota_meter.c wait_meter.c
  preparation.c refresh.c reload.c retirement.c sharing.c trusted_file.c
  config/binder.c config/declarations.c config/document.c config/guard.c config/scalar.c
  cutover/audit.c cutover/controls.c cutover/decide.c cutover/divergences.c cutover/kind.c
  cutover/ledger.c cutover/starts.c cutover/status.c cutover/verdict.c
  gate/gate.c gate/reassign.c
  maintenance/book.c maintenance/kind.c maintenance/record.c maintenance/requests.c
  maintenance/runner.c maintenance/settler.c maintenance/status.c maintenance/step.c
  maintenance/stored_runs.c maintenance/submit.c maintenance/words.c
  metrics/prometheus.c metrics/snapshot.c
  monitor/controls.c monitor/forecast.c monitor/history.c monitor/kind.c monitor/metrics.c
  monitor/settings.c monitor/signals.c
  monitor/status.c monitor/stored_actions.c monitor/tick.c
  policy/descriptor.c policy/elf_check.c policy/loader.c policy/policy_set.c
  router/answer.c router/board.c router/caller.c router/closures.c router/commits.c
  router/kind.c router/pins.c router/queue.c router/route.c router/settings.c router/status.c
  store/commit.c store/open.c store/schema.c store/statement.c)
add_library(tidegate::tidegate ALIAS tidegate)
target_include_directories(tidegate PRIVATE .)
target_link_libraries(tidegate
  PUBLIC tidegate::headers
  PRIVATE tidegate_common PkgConfig::core_needs Threads::Threads ${CMAKE_DL_LIBS})
target_link_options(tidegate PRIVATE
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/libtidegate.map
  LINKER:--no-undefined-version LINKER:-Bsymbolic)
set_target_properties(tidegate PROPERTIES
  VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR} INSTALL_RPATH ""
  LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/libtidegate.map)
