pkg_check_modules(xxhash REQUIRED libxxhash>=0.8)
find_path(UTHASH_INCLUDE_DIR uthash.h REQUIRED)

add_library(tidegate_util STATIC
  arena.c cgroup.c core_wait.c error.c given_text.c id_table.c moment.c number.c path.c spelling.c
  text.c)
target_include_directories(tidegate_util PUBLIC ..)
target_link_libraries(tidegate_util PUBLIC tidegate::headers m)
# Both are used as headers alone, so that a host loads no more libraries.
target_include_directories(tidegate_util SYSTEM PUBLIC ${UTHASH_INCLUDE_DIR} ${xxhash_INCLUDE_DIRS})
