cubeplan_benchmark(formats cubeplan::formats)
