find_package(SQLite3 REQUIRED)

# All but main.c, so that `./run picture` can run the same server.
add_library(tidegate_demo_parts STATIC
  backfill.c calibration.c comparison.c config.c cutover.c daemon.c demo.c edits.c expected.c
  failure.c feed.c harness.c interrupt.c latencies.c load.c migration.c orders.c pacing.c results.c
  routing.c screen.c server.c store.c timeline.c workspace.c)
target_include_directories(tidegate_demo_parts INTERFACE ..)
target_link_libraries(tidegate_demo_parts PUBLIC tidegate SQLite::SQLite3 Threads::Threads m)

add_executable(tidegate_demo main.c)
target_link_libraries(tidegate_demo PRIVATE tidegate_demo_parts)
set_target_properties(tidegate_demo PROPERTIES OUTPUT_NAME tidegate-demo)
