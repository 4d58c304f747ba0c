# Gives tidegate::tidegate to hosts, and tidegate_add_policy() to policy authors.
include(${CMAKE_CURRENT_LIST_DIR}/tidegate-targets.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/TidegatePolicy.cmake)
