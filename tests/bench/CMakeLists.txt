add_library(bench_support STATIC bench.c piping.c)
target_compile_definitions(bench_support PRIVATE TIDEGATE_PROGRAM="$<TARGET_FILE:tidegate_cli>")
target_link_libraries(bench_support PUBLIC tidegate Threads::Threads m)
add_dependencies(bench_support tidegate_cli)

pkg_check_modules(luajit REQUIRED IMPORTED_TARGET luajit)
add_executable(bench_calls main.c pipe.c reload.c route.c route_baselines.c tick.c
  ${PROJECT_SOURCE_DIR}/lib/config/guard.c)
target_include_directories(bench_calls PRIVATE ${PROJECT_SOURCE_DIR}/lib)
target_link_libraries(bench_calls PRIVATE
  bench_support tidegate_util PkgConfig::luajit ${core_needs_LDFLAGS})

add_executable(calls_in_c calls/in_c.c ${PROJECT_SOURCE_DIR}/lib/requests/replicas.c)
target_include_directories(calls_in_c PRIVATE .)
target_link_libraries(calls_in_c PRIVATE bench_support tidegate_json)

if(TARGET tidegate_jni)
  add_library(empty_jni MODULE calls/empty_jni.c)
  target_include_directories(empty_jni SYSTEM PRIVATE
    $<TARGET_PROPERTY:tidegate_jni,INCLUDE_DIRECTORIES>)
endif()

add_executable(bench_gates gates_main.c giving_up.c lag_series.c)
target_link_libraries(bench_gates PRIVATE bench_support)

add_executable(bench_splits splits.c)
target_link_libraries(bench_splits PRIVATE bench_support)

add_executable(bench_maintenance maintenance.c)
target_link_libraries(bench_maintenance PRIVATE bench_support ${core_needs_LDFLAGS})

add_executable(bench_pacing pacing.c)
target_link_libraries(bench_pacing PRIVATE bench_support tidegate_model)

if(TIDEGATE_DEMO)
  add_executable(draw_picture picture.c ${PROJECT_SOURCE_DIR}/cli/simulate/chart.c)
  target_include_directories(draw_picture PRIVATE ${PROJECT_SOURCE_DIR}/cli)
  target_link_libraries(draw_picture PRIVATE tidegate_demo_parts tidegate_util)
endif()
