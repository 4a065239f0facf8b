cubeplan_library(bench_rtt PRIVATE cubeplan::proto)
set_target_properties(cubeplan_bench_rtt PROPERTIES EXCLUDE_FROM_ALL ON)
