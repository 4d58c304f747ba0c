set(monitor_rules monitor/adaptive.c monitor/cadence.c monitor/demand.c monitor/division.c
  monitor/fair_share.c monitor/loop.c monitor/profile.c monitor/quota.c monitor/rounding.c
  monitor/step.c)
set(monitor_rules ${monitor_rules} PARENT_SCOPE)

# The rules, compiled once. Each shipped policy is a descriptor that picks among them.
add_library(tidegate_rules STATIC
  gate/cutover/cutover.c gate/cutover/lag_tracker.c gate/cutover/readiness.c gate/cutover/trend.c
  gate/maintenance/bounds.c gate/maintenance/maintenance.c gate/maintenance/overload.c
  gate/maintenance/walk.c
  gate/reassign/reassign.c
  ${monitor_rules}
  router/compile.c router/index.c router/lint.c router/prefilter.c router/route.c
  router/split.c)
pkg_check_modules(xxhash REQUIRED libxxhash>=0.8)
target_include_directories(tidegate_rules SYSTEM PRIVATE ${xxhash_INCLUDE_DIRS})
target_include_directories(tidegate_rules PUBLIC .)
target_compile_options(tidegate_rules PRIVATE -fno-math-errno)
target_link_libraries(tidegate_rules PUBLIC tidegate::headers m)

foreach(policy adaptive classic)
  tidegate_add_policy(tidegate_${policy} ${policy}.c)
  target_link_libraries(tidegate_${policy} PRIVATE tidegate_rules)
  set_target_properties(tidegate_${policy} PROPERTIES
    OUTPUT_NAME ${policy} LIBRARY_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/tidegate)
  install(TARGETS tidegate_${policy} LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR}/tidegate)
endforeach()

# These loops run a handful of times, so vector code only slows them.
set_source_files_properties(router/route.c
  PROPERTIES COMPILE_OPTIONS -fno-tree-vectorize)
