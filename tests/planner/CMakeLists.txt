cubeplan_test(planner cubeplan::planner cubeplan::random cubeplan::formats)
