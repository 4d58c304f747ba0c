add_library(tidegate_model STATIC scenarios.c server.c weather.c)
target_include_directories(tidegate_model PUBLIC .)
target_link_libraries(tidegate_model PUBLIC tidegate::headers m)
