cubeplan_test(server cubeplan::harness)
