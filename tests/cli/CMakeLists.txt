# These tests run the built programs as a user would.
add_custom_target(cli_test)
add_dependencies(cli_test cubeplan_cli cubeplan-server)
add_dependencies(tests cli_test)
add_test(NAME cli COMMAND /usr/bin/python3 -B -m unittest
  WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
set_tests_properties(cli PROPERTIES TIMEOUT 600 ENVIRONMENT
  "CUBEPLAN_BIN_DIR=$<TARGET_FILE_DIR:cubeplan_cli>;CXX=${CMAKE_CXX_COMPILER}")
