add_subdirectory(unit)
if(NOT TIDEGATE_SANITIZE)
  add_subdirectory(bench)
endif()
