add_subdirectory(policies)
add_subdirectory(support)

# unit_test(NAME [LABELS LABEL...] [LIBRARIES TARGET...]) builds test_NAME.c and registers it.
function(unit_test name)
  cmake_parse_arguments(PARSE_ARGV 1 test "" "" "LABELS;LIBRARIES")
  add_executable(test_${name} test_${name}.c)
  target_link_libraries(test_${name} PRIVATE unit_support ${test_LIBRARIES})
  # Forged policies reach back into the test, so it exports its symbols.
  set_target_properties(test_${name} PROPERTIES
    ENABLE_EXPORTS ON RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  add_test(NAME ${name} COMMAND test_${name})
  set_tests_properties(${name} PROPERTIES LABELS "${test_LABELS}" TIMEOUT 300)
endfunction()

unit_test(caps)
unit_test(config_syntax LABELS threads)
unit_test(controls LABELS threads)
unit_test(cutover)
unit_test(cutover_model)
unit_test(cutover_records LABELS threads)
unit_test(descriptor)
unit_test(gate_policies)
unit_test(loader)
unit_test(monitor)
unit_test(monitor_model)
unit_test(numbers)
unit_test(policy_calls)
unit_test(reassign)
unit_test(reassign_model)
unit_test(reload)
unit_test(settings)
unit_test(store LIBRARIES ${core_needs_LDFLAGS})
unit_test(stress LABELS threads)

# The linker wraps only calls that it resolves itself, so this one takes the library's objects.
unit_test(no_memory LIBRARIES ${core_needs_LDFLAGS})
target_sources(test_no_memory PRIVATE $<TARGET_OBJECTS:tidegate>)
foreach(allocator malloc calloc realloc strdup open_memstream)
  target_link_options(test_no_memory PRIVATE LINKER:--wrap=${allocator})
endforeach()

unit_test(giving_up LIBRARIES m)
target_sources(test_giving_up PRIVATE ../bench/lag_series.c)
target_include_directories(test_giving_up PRIVATE ../bench)

unit_test(duty LIBRARIES m)
target_sources(test_duty PRIVATE ${PROJECT_SOURCE_DIR}/host-shims/cli/serve/duty.c)
target_include_directories(test_duty PRIVATE ${PROJECT_SOURCE_DIR}/host-shims/cli)
