cmake_minimum_required(VERSION 3.20)
project(kvlog LANGUAGES C)

find_package(tidegate REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(git2 REQUIRED IMPORTED_TARGET libgit2)

add_executable(kvlog branch.c compactor.c main.c writer.c)
target_compile_definitions(kvlog PRIVATE _GNU_SOURCE)
target_link_libraries(kvlog PRIVATE tidegate::tidegate PkgConfig::git2)
