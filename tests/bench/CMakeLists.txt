add_executable(bench_calls bench.c main.c pipe.c reload.c tick.c)
target_compile_definitions(bench_calls PRIVATE TIDEGATE_PROGRAM="$<TARGET_FILE:tidegate_cli>")
target_link_libraries(bench_calls PRIVATE tidegate Threads::Threads)
add_dependencies(bench_calls tidegate_cli)
