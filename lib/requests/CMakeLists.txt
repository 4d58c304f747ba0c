pkg_check_modules(json_needs REQUIRED IMPORTED_TARGET yajl)

add_library(tidegate_json STATIC
  dispatcher.c fields.c json_tree.c ops_cutover.c ops_gate.c ops_library.c ops_maintenance.c
  ops_monitor.c
  ops_reassign.c ops_router.c replicas.c reply.c)
target_link_libraries(tidegate_json PUBLIC tidegate tidegate_common PkgConfig::json_needs)
