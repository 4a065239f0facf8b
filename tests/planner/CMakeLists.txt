cubeplan_test(planner cubeplan::planner cubeplan::formats)
target_sources(planner_test PRIVATE ../schedules/random_case.cc)
