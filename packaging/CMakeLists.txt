# What `cmake --install` and CPack lay out: the components `programs` and `dev`.

include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/cubeplan)

# Each part is a file of targets, so that a user needs the dependencies of only
# the part that they ask for.
function(cubeplan_install_part part)
  foreach(name IN LISTS ARGN)
    # Static libraries bring the others along, but those are no promise.
    if(name MATCHES "^(client|planner)$")
      set_target_properties(cubeplan_${name} PROPERTIES EXPORT_NAME ${name})
    else()
      set_target_properties(cubeplan_${name} PROPERTIES EXPORT_NAME internal_${name})
    endif()
    install(TARGETS cubeplan_${name} EXPORT cubeplan-${part} COMPONENT dev
      INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
  endforeach()
  install(EXPORT cubeplan-${part} NAMESPACE cubeplan:: FILE ${part}Targets.cmake
    DESTINATION ${package_dir} COMPONENT dev)
endfunction()

cubeplan_install_part(domain domain)
cubeplan_install_part(planner executor kernels planner)
if(TARGET cubeplan_client)
  cubeplan_install_part(client proto client)
endif()

foreach(header IN LISTS CUBEPLAN_PUBLIC_HEADERS)
  cmake_path(GET header PARENT_PATH folder)
  install(FILES ${CUBEPLAN_INCLUDE_DIR}/cubeplan/${header}
    DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/cubeplan/${folder} COMPONENT dev)
endforeach()

# Every later release keeps this one's interface.
write_basic_package_version_file(cubeplanConfigVersion.cmake
  COMPATIBILITY AnyNewerVersion)
install(FILES cubeplanConfig.cmake ${CMAKE_CURRENT_BINARY_DIR}/cubeplanConfigVersion.cmake
  DESTINATION ${package_dir} COMPONENT dev)

if(NOT CUBEPLAN_PROGRAMS)
  return()
endif()

install(TARGETS cubeplan_cli cubeplan-server COMPONENT programs)
install(FILES cubeplan-server.service DESTINATION lib/systemd/system COMPONENT programs)
# Beside protobuf's own, where protoc looks without being told.
install(DIRECTORY ${PROJECT_SOURCE_DIR}/proto/cubeplan
  DESTINATION ${CMAKE_INSTALL_INCLUDEDIR} COMPONENT programs)
install(FILES ${PROJECT_SOURCE_DIR}/README.md TYPE DOC COMPONENT programs)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs ${PROJECT_SOURCE_DIR}/examples
  TYPE DOC COMPONENT programs PATTERN __pycache__ EXCLUDE)

# The scripts ask the programs what to offer, so they hold no flag themselves.
foreach(program cubeplan cubeplan-server)
  install(FILES completion/cubeplan.bash RENAME ${program}
    DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions COMPONENT programs)
  install(FILES completion/cubeplan.fish RENAME ${program}.fish
    DESTINATION ${CMAKE_INSTALL_DATADIR}/fish/vendor_completions.d COMPONENT programs)
endforeach()
install(FILES completion/cubeplan.zsh RENAME _cubeplan
  DESTINATION ${CMAKE_INSTALL_DATADIR}/zsh/vendor-completions COMPONENT programs)

# The manual pages are made from --help, so the programs must run here.
find_program(CUBEPLAN_HELP2MAN help2man)
if(CUBEPLAN_HELP2MAN AND NOT CMAKE_CROSSCOMPILING)
  set(pages ${PROJECT_BINARY_DIR}/man1)
  add_custom_command(OUTPUT ${pages}/cubeplan-server.1.gz
    COMMAND ${CMAKE_COMMAND} -E env HELP2MAN=${CUBEPLAN_HELP2MAN} VERSION=${PROJECT_VERSION}
      ${CMAKE_CURRENT_SOURCE_DIR}/man/make_pages.sh $<TARGET_FILE_DIR:cubeplan_cli> ${pages}
    DEPENDS cubeplan_cli cubeplan-server man/make_pages.sh man/cubeplan.h2m man/cubeplan-server.h2m
    COMMENT "Making the manual pages"
    VERBATIM)
  add_custom_target(man_pages ALL DEPENDS ${pages}/cubeplan-server.1.gz)
  install(DIRECTORY ${pages} TYPE MAN COMPONENT programs)
else()
  add_custom_target(man_pages)
  message(STATUS "No manual pages: they need help2man, and programs that run on this machine")
endif()

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The cubeplan maintainers")
set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR}/dist)
set(CPACK_STRIP_FILES ON)
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)

set(CPACK_DEBIAN_PROGRAMS_PACKAGE_NAME cubeplan)
set(CPACK_DEBIAN_PROGRAMS_DESCRIPTION
  "The cubeplan command, cubeplan-server with its systemd unit, the .proto files\nand the manual.")
set(CPACK_DEBIAN_PROGRAMS_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PROGRAMS_PACKAGE_CONTROL_EXTRA
  ${CMAKE_CURRENT_SOURCE_DIR}/postinst ${CMAKE_CURRENT_SOURCE_DIR}/prerm
  ${CMAKE_CURRENT_SOURCE_DIR}/postrm)

set(CPACK_DEBIAN_DEV_PACKAGE_NAME libcubeplan-dev)
set(CPACK_DEBIAN_DEV_PACKAGE_SECTION libdevel)
set(CPACK_DEBIAN_DEV_DESCRIPTION
  "The C++ libraries cubeplan::client and cubeplan::planner, as a CMake package.")
# gRPC's CMake package does not load without its compiler plugin.
set(CPACK_DEBIAN_DEV_PACKAGE_DEPENDS "libabsl-dev, libhwy-dev, libgrpc++-dev, \
libprotobuf-dev, protobuf-compiler-grpc, zlib1g-dev")
include(CPack)
