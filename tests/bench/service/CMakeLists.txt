cubeplan_benchmark(service cubeplan::harness cubeplan::bench_rtt)
cubeplan_benchmark(service_kills cubeplan::harness)
cubeplan_benchmark(service_million cubeplan::harness)
