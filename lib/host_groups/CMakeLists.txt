# The tables that declare each shipped host's group in the configuration file. They are data, and
# need no server's headers. A shim links its own to read the file, and the command links them all
# for `tidegate reference`. They are no part of libtidegate.
add_library(tidegate_host_groups STATIC EXCLUDE_FROM_ALL
            postgres_group.c pulsar_group.c redis_group.c)
target_include_directories(tidegate_host_groups PUBLIC .)
target_link_libraries(tidegate_host_groups PUBLIC tidegate::headers)
