# Jansson is linked statically and hidden; json_library.c says why.
pkg_check_modules(jansson REQUIRED jansson>=2.11)
find_library(JANSSON_ARCHIVE libjansson.a HINTS ${jansson_LIBRARY_DIRS} REQUIRED)

# Reading JSON, which the command does too.
add_library(tidegate_json STATIC fields.c json_library.c json_mask.c json_tree.c)
target_include_directories(tidegate_json SYSTEM PRIVATE ${jansson_INCLUDE_DIRS})
target_link_libraries(tidegate_json PUBLIC tidegate_util PRIVATE ${JANSSON_ARCHIVE} Threads::Threads)
target_link_options(tidegate_json INTERFACE LINKER:--exclude-libs,libjansson.a)

target_sources(tidegate PRIVATE
  dispatcher.c ops_clients.c ops_cutover.c instances.c ops_library.c ops_maintenance.c ops_monitor.c ops_reassign.c
  ops_minutes.c ops_router.c replicas.c writer.c)
target_link_libraries(tidegate PRIVATE tidegate_json)
target_link_options(tidegate PRIVATE LINKER:--wrap=stdin)
