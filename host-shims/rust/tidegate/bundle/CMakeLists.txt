# libtidegate as an archive. Cargo lets no dependency set a program's run path, so a shared library
# that was built here would not be found.
cmake_minimum_required(VERSION 3.20)
project(tidegate_bundle C)

set(CMAKE_BUILD_TYPE Release)
add_subdirectory(../../../.. tidegate EXCLUDE_FROM_ALL)

# Everything becomes one object that shows only the API, so that the library's own names and its
# private Jansson cannot clash with another crate's C.
add_custom_command(OUTPUT libtidegate_bundle.a
  COMMAND ${CMAKE_LINKER} -r --wrap=stdin -o tidegate.o $<TARGET_OBJECTS:tidegate>
          $<TARGET_FILE:tidegate_json> $<TARGET_FILE:tidegate_util> ${JANSSON_ARCHIVE}
  COMMAND ${CMAKE_OBJCOPY} --wildcard --keep-global-symbol=tidegate_* tidegate.o
  COMMAND ${CMAKE_AR} rcs libtidegate_bundle.a tidegate.o
  DEPENDS tidegate
  COMMAND_EXPAND_LISTS VERBATIM)
add_custom_target(bundle ALL DEPENDS libtidegate_bundle.a)
