pkg_check_modules(cmocka REQUIRED IMPORTED_TARGET cmocka)

add_library(unit_support STATIC
  controls.c disk.c files.c gates.c host.c metrics.c puppet.c random.c resources.c routers.c
  runs.c test.c)
target_include_directories(unit_support PUBLIC .. ${PROJECT_SOURCE_DIR}/lib)
target_compile_definitions(unit_support PRIVATE FORGED_POLICY_DIR="${FORGED_POLICY_DIR}")
target_compile_definitions(unit_support PUBLIC CLASSIC_POLICY="$<TARGET_FILE:tidegate_classic>")
target_link_libraries(unit_support PUBLIC
  tidegate::tidegate tidegate_util PkgConfig::cmocka Threads::Threads ${CMAKE_DL_LIBS})
add_dependencies(unit_support tidegate_adaptive tidegate_classic forged_policies)
