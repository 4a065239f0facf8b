cubeplan_test(numeric cubeplan::planner cubeplan::kernels absl::btree hwy::hwy)
target_sources(numeric_test PRIVATE ../schedules/random_case.cc)
