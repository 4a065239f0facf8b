cubeplan_test(rules cubeplan::kernels cubeplan::planner cubeplan::formats)
