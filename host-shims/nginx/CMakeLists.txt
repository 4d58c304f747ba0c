find_path(TIDEGATE_NGINX_SOURCE src/core/nginx.h HINTS ENV NGINX_SOURCE PATHS /usr/share/nginx/src
          DOC "The headers and configure script of the nginx that will load the module")
if(NOT TIDEGATE_NGINX_SOURCE)
  message(FATAL_ERROR "The nginx shim needs nginx-dev, or -DTIDEGATE_NGINX_SOURCE=FOLDER")
endif()

# nginx's configure writes the headers that describe this system, once for each source.
file(SHA1 ${TIDEGATE_NGINX_SOURCE}/src/core/nginx.h release)
string(SHA1 key "${TIDEGATE_NGINX_SOURCE} ${release}")
set(configured ${CMAKE_CURRENT_BINARY_DIR}/${key})
if(NOT EXISTS ${configured}/Makefile)
  execute_process(COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/configure.sh ${TIDEGATE_NGINX_SOURCE} ${configured}
                  OUTPUT_VARIABLE output ERROR_VARIABLE output RESULT_VARIABLE failed)
  if(failed)
    message(FATAL_ERROR "nginx's configure failed:\n${output}")
  endif()
endif()

add_library(tidegate_nginx MODULE
  check.c conf.c control.c handover.c module.c page.c route.c routers.c waiting.c worker.c zone.c)
foreach(folder core event event/modules event/quic os/unix http http/modules http/v2 http/v3)
  target_include_directories(tidegate_nginx SYSTEM PRIVATE ${TIDEGATE_NGINX_SOURCE}/src/${folder})
endforeach()
target_include_directories(tidegate_nginx SYSTEM PRIVATE ${configured}/objs)
target_link_libraries(tidegate_nginx PRIVATE tidegate tidegate_util)
set_target_properties(tidegate_nginx PROPERTIES
  PREFIX "" OUTPUT_NAME ngx_http_tidegate_module INSTALL_RPATH "$ORIGIN/../.."
  LIBRARY_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/nginx/modules)
install(TARGETS tidegate_nginx LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR}/nginx/modules)
