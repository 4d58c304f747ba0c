cmake_minimum_required(VERSION 3.20)
project(daemon LANGUAGES C)

find_package(tidegate REQUIRED)
add_executable(daemon daemon.c)
target_link_libraries(daemon PRIVATE tidegate::tidegate)
