add_executable(print_plans EXCLUDE_FROM_ALL print_plans.cc)
cubeplan_configure(print_plans)
target_link_libraries(print_plans PRIVATE
  cubeplan::formats cubeplan::planner cubeplan::random cubeplan::test_support)
