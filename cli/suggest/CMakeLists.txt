# Apart from the command, so that a unit test can pace a model server at the suggested level.
add_library(tidegate_suggest STATIC evidence.c rule.c ${PROJECT_SOURCE_DIR}/lib/monitor/minute.c)
target_include_directories(tidegate_suggest PUBLIC ..)
target_link_libraries(tidegate_suggest PUBLIC tidegate_util)
