find_package(SQLite3 REQUIRED)

add_executable(tidegate_demo
  backfill.c calibration.c comparison.c config.c cutover.c daemon.c demo.c edits.c expected.c feed.c
  harness.c interrupt.c latencies.c load.c main.c migration.c orders.c pacing.c results.c routing.c
  screen.c server.c store.c timeline.c workspace.c)
target_link_libraries(tidegate_demo PRIVATE
  tidegate tidegate_util SQLite::SQLite3 Threads::Threads)
set_target_properties(tidegate_demo PROPERTIES OUTPUT_NAME tidegate-demo)
add_dependencies(tidegate_demo tidegate_classic tidegate_adaptive)
