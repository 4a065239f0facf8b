cubeplan_test(numeric cubeplan::planner cubeplan::random cubeplan::kernels absl::btree hwy::hwy)
