# Every installed file finds the others by a relative path, so a prefix can move.
include(CMakePackageConfigHelpers)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/tidegate)
install(TARGETS tidegate tidegate_headers EXPORT tidegate_targets)
install(DIRECTORY include/tidegate TYPE INCLUDE)

install(EXPORT tidegate_targets NAMESPACE tidegate:: FILE tidegate-targets.cmake
        DESTINATION ${package_dir})
write_basic_package_version_file(tidegate-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES cmake/tidegate-config.cmake cmake/TidegatePolicy.cmake
              ${PROJECT_BINARY_DIR}/tidegate-config-version.cmake
        DESTINATION ${package_dir})

file(RELATIVE_PATH pkgconfig_to_include ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig
     ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/tidegate.pc.in tidegate.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/tidegate.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

if(TIDEGATE_COMMAND)
  install(TARGETS tidegate_cli)
  install(DIRECTORY conf examples DESTINATION ${CMAKE_INSTALL_DATADIR}/tidegate
          FILE_PERMISSIONS OWNER_READ OWNER_WRITE GROUP_READ WORLD_READ
          REGEX "[.](py|sh)$" PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ
                                          GROUP_EXECUTE WORLD_READ WORLD_EXECUTE
          PATTERN migration EXCLUDE PATTERN state EXCLUDE PATTERN __pycache__ EXCLUDE)
  # The demo builds only inside this tree, but the manual links to its page.
  install(FILES examples/migration/README.md
          DESTINATION ${CMAKE_INSTALL_DATADIR}/tidegate/examples/migration)
  install(DIRECTORY docs TYPE DOC)
  install(FILES README.md CHANGELOG.md LICENSE TYPE DOC)
  install(DIRECTORY packaging/monitoring DESTINATION ${CMAKE_INSTALL_DATADIR}/tidegate)

  # The manual links to the pages on tests and measurements, and to folders installed elsewhere.
  foreach(folder tests tests/bench tests/hosts tests/hosts/fleet)
    file(GLOB pages CONFIGURE_DEPENDS ${folder}/*.md)
    install(FILES ${pages} DESTINATION ${CMAKE_INSTALL_DOCDIR}/${folder})
  endforeach()
  function(link_from_manual name target)
    cmake_path(GET name PARENT_PATH parent)
    file(RELATIVE_PATH path ${CMAKE_INSTALL_FULL_DOCDIR}/${parent} ${target})
    file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/manual_links/${parent})
    file(CREATE_LINK ${path} ${PROJECT_BINARY_DIR}/manual_links/${name} SYMBOLIC)
  endfunction()
  link_from_manual(conf ${CMAKE_INSTALL_FULL_DATADIR}/tidegate/conf)
  link_from_manual(examples ${CMAKE_INSTALL_FULL_DATADIR}/tidegate/examples)
  link_from_manual(packaging/monitoring ${CMAKE_INSTALL_FULL_DATADIR}/tidegate/monitoring)
  link_from_manual(include/tidegate ${CMAKE_INSTALL_FULL_INCLUDEDIR}/tidegate)
  install(DIRECTORY ${PROJECT_BINARY_DIR}/manual_links/ TYPE DOC)

  install(FILES packaging/tidegate.bash RENAME tidegate
          DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
  foreach(page tidegate.1 tidegate.conf.5)
    string(REGEX MATCH ".$" section ${page})
    configure_file(packaging/man/${page}.in ${page} @ONLY)
    install(FILES ${PROJECT_BINARY_DIR}/${page} DESTINATION ${CMAKE_INSTALL_MANDIR}/man${section})
  endforeach()
endif()
