find_package(Java 9 REQUIRED COMPONENTS Development)
file(REAL_PATH ${Java_JAVAC_EXECUTABLE} javac)
get_filename_component(jdk ${javac}/../.. ABSOLUTE)

add_library(tidegate_jni MODULE convert.c jni.c sensor.c)
target_include_directories(tidegate_jni SYSTEM PRIVATE ${jdk}/include ${jdk}/include/linux)
target_link_libraries(tidegate_jni PRIVATE tidegate tidegate_host_groups tidegate_util m)
target_link_options(tidegate_jni PRIVATE LINKER:--exclude-libs,ALL)
# The build tree's copy goes into the jars, so it too must look only beside itself.
set_target_properties(tidegate_jni PROPERTIES INSTALL_RPATH $ORIGIN BUILD_WITH_INSTALL_RPATH ON)
install(TARGETS tidegate_jni LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR})

# tidegate_add_jar(NAME JARS FOLDER [RELEASE N] [JAVAC PATH] [EXTENSION E] [RESOURCES FILE...]
#                  SOURCES FILE...)
# builds share/java/tidegate-NAME.jar, or .E, which holds a shim, the binding and the native parts.
# FOLDER has the host's jars, to compile against. N is the oldest Java that must run it: 8 by
# default. Each resource keeps its path below the shim's folder.
function(tidegate_add_jar name)
  cmake_parse_arguments(PARSE_ARGV 1 shim "" "JARS;RELEASE;JAVAC;EXTENSION" "RESOURCES;SOURCES")
  if(NOT shim_RELEASE)
    set(shim_RELEASE 8)
  endif()
  if(NOT shim_JAVAC)
    set(shim_JAVAC ${Java_JAVAC_EXECUTABLE})
  endif()
  if(NOT shim_EXTENSION)
    set(shim_EXTENSION jar)
  endif()
  file(GLOB binding CONFIGURE_DEPENDS ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/io/tidegate/*.java)
  file(GLOB_RECURSE host_jars ${shim_JARS}/*.jar)
  if(NOT host_jars)
    message(FATAL_ERROR "The ${name} shim needs its host's jars, and \"${shim_JARS}\" has none")
  endif()
  list(JOIN host_jars : class_path)
  set(classes ${CMAKE_CURRENT_BINARY_DIR}/classes)
  set(native ${classes}/io/tidegate/native)
  set(jar ${PROJECT_BINARY_DIR}/share/java/tidegate-${name}.${shim_EXTENSION})
  # Read from a file: a host's whole class path can be longer than a command may be.
  file(WRITE ${CMAKE_CURRENT_BINARY_DIR}/class_path "-cp \"${class_path}\"\n")

  # The hosts name jars and annotations that they do not ship, hence -path and -classfile.
  add_custom_command(OUTPUT ${jar}
    COMMAND ${CMAKE_COMMAND} -E rm -rf ${classes} ${jar}
    COMMAND ${CMAKE_COMMAND} -E make_directory ${native}/tidegate ${PROJECT_BINARY_DIR}/share/java
    COMMAND ${shim_JAVAC} -J-XX:TieredStopAtLevel=1 --release ${shim_RELEASE}
            -encoding UTF-8 -proc:none
            -Xlint:all,-classfile,-options,-path $<$<BOOL:${TIDEGATE_WERROR}>:-Werror>
            @${CMAKE_CURRENT_BINARY_DIR}/class_path -d ${classes} ${binding} ${shim_SOURCES}
    COMMAND ${CMAKE_COMMAND} -E copy $<TARGET_SONAME_FILE:tidegate> $<TARGET_FILE:tidegate_jni>
            ${native}
    COMMAND ${CMAKE_COMMAND} -E copy $<TARGET_FILE:tidegate_adaptive>
            $<TARGET_FILE:tidegate_classic> ${native}/tidegate
    COMMAND ${Java_JAR_EXECUTABLE} cfe ${jar} io.tidegate.Command -C ${classes} . ${shim_RESOURCES}
    DEPENDS ${binding} ${shim_SOURCES} ${shim_RESOURCES}
            tidegate tidegate_jni tidegate_adaptive tidegate_classic
    WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
    COMMAND_EXPAND_LISTS VERBATIM)
  add_custom_target(tidegate_${name} ALL DEPENDS ${jar})
  install(FILES ${jar} DESTINATION ${CMAKE_INSTALL_DATADIR}/java)
endfunction()
