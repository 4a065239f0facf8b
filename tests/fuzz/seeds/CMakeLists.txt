cubeplan_test(seeds cubeplan::fuzz)
