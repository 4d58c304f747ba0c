add_library(tidegate_redis MODULE
  api.c commands.c controls.c info.c loop.c module.c pacing.c requests.c shim.c
  turns.c
  jobs/delete/deletion.c jobs/delete/interruptions.c jobs/delete/kind.c jobs/delete/queue.c
  jobs/delete/shard.c
  jobs/failover/failover.c jobs/failover/kind.c jobs/failover/replication.c)
target_include_directories(tidegate_redis PRIVATE .)
target_link_libraries(tidegate_redis PRIVATE tidegate_host_groups tidegate tidegate_util Threads::Threads)
set_target_properties(tidegate_redis PROPERTIES PREFIX "" INSTALL_RPATH "$ORIGIN")
# As a program, because the server refuses a module that is not executable.
install(TARGETS tidegate_redis LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR}
        PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE
                    WORLD_READ WORLD_EXECUTE)
