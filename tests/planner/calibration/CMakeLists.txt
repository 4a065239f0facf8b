cubeplan_test(calibration cubeplan::planner cubeplan::kernels cubeplan::formats)
