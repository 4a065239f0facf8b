cubeplan_test(formats cubeplan::formats cubeplan::planner)
# Exported headers are compiled and run.
target_compile_definitions(formats_test PRIVATE
  CUBEPLAN_CXX="${CMAKE_CXX_COMPILER}")
