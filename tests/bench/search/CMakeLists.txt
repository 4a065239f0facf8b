cubeplan_benchmark(search cubeplan::planner cubeplan::formats cubeplan::bench_rtt
  cubeplan::random Threads::Threads)
