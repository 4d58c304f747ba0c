add_library(tidegate_model STATIC rivals.c scenarios.c sensor.c server.c weather.c)
target_include_directories(tidegate_model PUBLIC ../..)
target_link_libraries(tidegate_model PUBLIC tidegate::headers m)
