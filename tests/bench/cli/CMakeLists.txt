cubeplan_benchmark(cli cubeplan::bench_rtt absl::str_format absl::time)
add_dependencies(cli_bench cubeplan_cli)
target_compile_definitions(cli_bench PRIVATE
  CUBEPLAN_PROGRAM="$<TARGET_FILE:cubeplan_cli>")
