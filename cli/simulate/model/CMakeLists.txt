add_library(tidegate_model STATIC baselines.c environment.c scenarios.c sensor.c server.c)
target_include_directories(tidegate_model PUBLIC ../..)
target_link_libraries(tidegate_model PUBLIC tidegate::headers m)
