# Debian's own interpreter is the one that has its gRPC.
find_program(CUBEPLAN_PYTHON python3 HINTS /usr/bin REQUIRED)

add_custom_target(python_test)
add_dependencies(python_test cubeplan-server cubeplan_cli)
add_dependencies(tests python_test)
add_test(NAME python COMMAND ${CUBEPLAN_PYTHON} -B ${CMAKE_CURRENT_SOURCE_DIR}/client_test.py)
set_tests_properties(python PROPERTIES TIMEOUT 600 ENVIRONMENT
  "PYTHONPATH=${PROJECT_SOURCE_DIR}/client/python;CUBEPLAN_BIN=${PROJECT_BINARY_DIR}/bin")
