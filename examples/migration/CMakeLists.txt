find_package(SQLite3 REQUIRED)

add_executable(tidegate_demo
  backfill.c calibration.c comparison.c config.c cutover.c daemon.c edits.c feed.c interrupt.c
  latencies.c ledger.c load.c main.c migration.c orders.c pacing.c rehearsal.c routing.c screen.c
  server.c stage.c store.c story.c timeline.c workspace.c)
target_link_libraries(tidegate_demo PRIVATE
  tidegate tidegate_common SQLite::SQLite3 Threads::Threads)
set_target_properties(tidegate_demo PROPERTIES OUTPUT_NAME tidegate-demo)
add_dependencies(tidegate_demo tidegate_classic tidegate_adaptive)
