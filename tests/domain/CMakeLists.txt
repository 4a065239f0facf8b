cubeplan_test(domain cubeplan::domain)
