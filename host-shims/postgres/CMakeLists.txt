find_program(TIDEGATE_PG_CONFIG pg_config REQUIRED DOC "The pg_config of the server to build for")
foreach(folder includedir-server pkglibdir sharedir)
  execute_process(COMMAND ${TIDEGATE_PG_CONFIG} --${folder} OUTPUT_VARIABLE pg_${folder}
                  OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
endforeach()
if(NOT EXISTS ${pg_includedir-server}/postgres.h)
  message(FATAL_ERROR "${pg_includedir-server} has no postgres.h. Install the server's headers "
                      "(postgresql-server-dev-15 on Debian), or set TIDEGATE_PG_CONFIG.")
endif()

add_library(tidegate_postgres MODULE
  catch_up.c extension.c foreground.c hold_file.c lag.c pace.c pacers.c requests.c rows.c shared.c
  standbys.c values.c worker.c
  jobs/backfill_records.c jobs/switchover.c jobs/unique_keys.c jobs/walk.c jobs/walk_keys.c
  jobs/vacuum.c jobs/vacuum_age.c jobs/vacuum_hook.c jobs/vacuum_locks.c)
target_include_directories(tidegate_postgres SYSTEM PRIVATE ${pg_includedir-server})
# A server that was built on an old glibc, as conda-forge's is, includes a header that has gone.
file(CONFIGURE OUTPUT fallback/xlocale.h CONTENT "#include <locale.h>\n")
target_compile_options(tidegate_postgres PRIVATE -idirafter${CMAKE_CURRENT_BINARY_DIR}/fallback)
# The server's headers count on these flags.
target_compile_options(tidegate_postgres PRIVATE -fwrapv -fno-strict-aliasing)
# Before 16 they mark nothing for export, so a list does that.
target_link_options(tidegate_postgres PRIVATE
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
target_link_libraries(tidegate_postgres PRIVATE tidegate_host_groups tidegate tidegate_util)
set_target_properties(tidegate_postgres PROPERTIES
  PREFIX "" OUTPUT_NAME tidegate INSTALL_RPATH "$ORIGIN" C_VISIBILITY_PRESET default
  LIBRARY_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/postgres)
add_dependencies(tidegate_postgres tidegate_adaptive tidegate_classic)

# The server takes an update as one script, so its parts are joined, in this order.
set(update_parts
  sql/begin.sql sql/requests.sql sql/controls.sql sql/views.sql sql/pace.sql jobs/switchover.sql
  jobs/backfill_records.sql jobs/walk_keys.sql jobs/walk_start.sql jobs/walk.sql
  jobs/backfill.sql jobs/purge.sql
  sql/rights.sql jobs/backfill_grants.sql)
set(update_script ${CMAKE_CURRENT_BINARY_DIR}/tidegate--1.0--1.1.sql)
add_custom_command(OUTPUT ${update_script} DEPENDS ${update_parts}
  COMMAND ${CMAKE_COMMAND} -E cat ${update_parts} > ${update_script}
  WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR} VERBATIM)
target_sources(tidegate_postgres PRIVATE ${update_script})

# All that the server needs goes into its own folders, and only with --component postgres.
set(on_request COMPONENT postgres EXCLUDE_FROM_ALL)
install(TARGETS tidegate_postgres LIBRARY DESTINATION ${pg_pkglibdir} ${on_request})
install(PROGRAMS $<TARGET_FILE:tidegate> RENAME libtidegate.so.${PROJECT_VERSION_MAJOR}
        DESTINATION ${pg_pkglibdir} ${on_request})
install(PROGRAMS $<TARGET_FILE:tidegate_adaptive> $<TARGET_FILE:tidegate_classic>
        DESTINATION ${pg_pkglibdir}/tidegate ${on_request})
install(FILES tidegate.control tidegate--1.0.sql ${update_script}
        DESTINATION ${pg_sharedir}/extension ${on_request})
