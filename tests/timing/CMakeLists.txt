cubeplan_test(timing cubeplan::executor)
