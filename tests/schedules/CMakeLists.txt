cubeplan_test(schedules cubeplan::planner)
