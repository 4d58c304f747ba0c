cmake_minimum_required(VERSION 3.20)
project(server LANGUAGES C)

find_package(tidegate REQUIRED)
find_package(Threads REQUIRED)
add_executable(server adapter.c admin.c backfill.c server.c table.c)
target_link_libraries(server PRIVATE tidegate::tidegate Threads::Threads)
