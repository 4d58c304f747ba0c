# Only `./run fuzz` builds these, with clang. The linker wraps only calls that it resolves itself,
# so each takes the library's objects.
set(cli ${PROJECT_SOURCE_DIR}/cli)

add_library(fuzz_support OBJECT EXCLUDE_FROM_ALL
  fuzz.c requests.c stand_ins.c
  ${cli}/io/capture.c ${cli}/io/fetch.c ${cli}/input/small_file.c
  ${cli}/fleet/etcd_url.c ${cli}/fleet/settings.c ${cli}/run/byte_size.c
  ${cli}/serve/actuator.c ${cli}/serve/command_line.c ${cli}/serve/control_file.c
  ${cli}/serve/cgroup_usage.c
  ${cli}/serve/exposition.c ${cli}/serve/job.c ${cli}/serve/settings.c ${cli}/serve/sockets.c
  ${cli}/serve/counter.c ${cli}/serve/interval.c ${cli}/serve/label_set.c ${cli}/serve/series.c
  ${cli}/input/answer.c ${cli}/serve/observation.c ${cli}/serve/promql.c
  ${cli}/serve/source_http.c ${cli}/serve/source_local.c
  ${cli}/serve/source.c ${cli}/serve/source_settings.c)
target_include_directories(fuzz_support PUBLIC ${cli} ${PROJECT_SOURCE_DIR}/lib)
target_link_libraries(fuzz_support PUBLIC tidegate tidegate_json tidegate_rules Threads::Threads
  ${core_needs_LDFLAGS} ${cli_needs_LDFLAGS} ${CMAKE_DL_LIBS})
foreach(function trusted_file_read policy_load token_read fetch_run process_run)
  target_link_options(fuzz_support INTERFACE LINKER:--wrap=${function})
endforeach()

foreach(policy adaptive classic)
  add_library(fuzz_${policy} OBJECT EXCLUDE_FROM_ALL ${PROJECT_SOURCE_DIR}/plugin/${policy}.c)
  target_compile_definitions(fuzz_${policy} PRIVATE tidegate_policy=${policy}_policy)
  target_link_libraries(fuzz_${policy} PRIVATE tidegate_rules)
endforeach()

foreach(target config dispatcher elf sources)
  add_executable(fuzz_${target} EXCLUDE_FROM_ALL fuzz_${target}.c $<TARGET_OBJECTS:tidegate>)
  target_link_libraries(fuzz_${target} PRIVATE fuzz_support fuzz_adaptive fuzz_classic)
  target_link_options(fuzz_${target} PRIVATE -fsanitize=fuzzer)
  if(NOT target STREQUAL elf)
    target_sources(fuzz_${target} PRIVATE mutator.c)
  endif()
endforeach()
