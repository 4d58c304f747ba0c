pkg_check_modules(xxhash REQUIRED libxxhash>=0.8)
find_path(UTHASH_INCLUDE_DIR uthash.h REQUIRED)

add_library(tidegate_common STATIC
  arena.c cgroup.c core_wait.c error.c given_text.c id_table.c moment.c number.c path.c spelling.c
  text.c)
target_include_directories(tidegate_common PUBLIC ..)
target_link_libraries(tidegate_common PUBLIC tidegate::headers m)
# Both are used as headers alone, so that a host loads no more libraries.
target_include_directories(tidegate_common SYSTEM PUBLIC ${UTHASH_INCLUDE_DIR} ${xxhash_INCLUDE_DIRS})
