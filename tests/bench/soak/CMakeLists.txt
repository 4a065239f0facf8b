cubeplan_benchmark(soak cubeplan::planner cubeplan::random Threads::Threads)
