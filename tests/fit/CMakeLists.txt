# The policy's own source, with its constants as variables.
list(TRANSFORM monitor_rules PREPEND ${PROJECT_SOURCE_DIR}/plugin/ OUTPUT_VARIABLE rules)
add_executable(fit_adaptive cases.c fit.c evaluate.c ${rules})
target_compile_definitions(fit_adaptive PRIVATE TIDEGATE_FITTING)
target_compile_options(fit_adaptive PRIVATE -fno-math-errno)
target_include_directories(fit_adaptive PRIVATE ${PROJECT_SOURCE_DIR}/plugin)
target_include_directories(fit_adaptive SYSTEM PRIVATE ${xxhash_INCLUDE_DIRS})
target_link_libraries(fit_adaptive PRIVATE tidegate_model)

add_test(NAME fit COMMAND fit_adaptive 2)
set_tests_properties(fit PROPERTIES
  PASS_REGULAR_EXPRESSION "X\\(RISE_GAIN, 0\\.0.*\nlag +0\\.9" FAIL_REGULAR_EXPRESSION "nan")
