cmake_minimum_required(VERSION 3.20)
project(tidegate VERSION 1.0.0 LANGUAGES C
        DESCRIPTION "Swappable pacing, gating and routing policies for daemons")

set(TIDEGATE_IS_TOP_LEVEL OFF)
if(CMAKE_SOURCE_DIR STREQUAL PROJECT_SOURCE_DIR)
  set(TIDEGATE_IS_TOP_LEVEL ON)
  set(CMAKE_INSTALL_LIBDIR lib CACHE STRING "Libraries, relative to the prefix")
  if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "The kind of build" FORCE)
  endif()
endif()

option(TIDEGATE_TESTS "Build the tests and benchmarks (needs cmocka)" OFF)
option(TIDEGATE_COMMAND "Build the tidegate command, and install its manual" ${TIDEGATE_IS_TOP_LEVEL})
option(TIDEGATE_DEMO "Build the demo daemon" ${TIDEGATE_IS_TOP_LEVEL})
set(TIDEGATE_HOSTS "" CACHE STRING "Shims to build, such as postgres;redis;nginx")
option(TIDEGATE_WERROR "Treat warnings as errors" OFF)
set(TIDEGATE_SANITIZE "" CACHE STRING "Sanitizers, as for -fsanitize")

include(GNUInstallDirs)
include(cmake/Toolchain.cmake)
include(cmake/TidegatePolicy.cmake)

find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)

add_library(tidegate_headers INTERFACE)
add_library(tidegate::headers ALIAS tidegate_headers)
set_target_properties(tidegate_headers PROPERTIES EXPORT_NAME headers)
target_include_directories(tidegate_headers INTERFACE
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
  $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)

add_subdirectory(plugin)
add_subdirectory(lib)
if(TIDEGATE_COMMAND)
  add_subdirectory(cli)
endif()
if(TIDEGATE_DEMO)
  add_subdirectory(examples/migration)
endif()
if(TIDEGATE_HOSTS)
  add_subdirectory(host-shims)
endif()
include(cmake/Install.cmake)

if(TIDEGATE_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
