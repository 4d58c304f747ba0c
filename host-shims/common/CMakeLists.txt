add_library(tidegate_common STATIC arena.c error.c number.c path.c spelling.c text.c)
# As -iquote, so that error.h here never stands in for the system's.
target_compile_options(tidegate_common PUBLIC -iquote${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(tidegate_common PUBLIC tidegate::headers m)
