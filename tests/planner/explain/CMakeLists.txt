cubeplan_test(explain cubeplan::kernels cubeplan::planner)
