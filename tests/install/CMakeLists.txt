# The quick part of check.sh, which needs no clean system: install into a
# folder, then build and run the examples against it.
add_executable(embedded_planner EXCLUDE_FROM_ALL
  ${PROJECT_SOURCE_DIR}/examples/embedded_planner.cc)  # For the linter.
cubeplan_configure(embedded_planner)
target_link_libraries(embedded_planner PRIVATE cubeplan::planner)

add_custom_target(install_test)
add_dependencies(install_test cubeplan_cli cubeplan-server man_pages)
add_test(NAME install
  COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check_prefix.sh ${PROJECT_BINARY_DIR})
set_tests_properties(install PROPERTIES TIMEOUT 600 ENVIRONMENT
  "CXX=${CMAKE_CXX_COMPILER};CXXFLAGS=${CMAKE_CXX_FLAGS}")
