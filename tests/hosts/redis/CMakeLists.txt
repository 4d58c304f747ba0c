add_executable(redis_load load.c)
target_link_libraries(redis_load PRIVATE tidegate m)
