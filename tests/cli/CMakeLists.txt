cubeplan_python_test(cli)
