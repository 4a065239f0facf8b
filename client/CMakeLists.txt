cubeplan_library(client
  PUBLIC cubeplan::domain absl::time
  PRIVATE cubeplan::proto absl::cleanup Threads::Threads)

add_subdirectory(formats)
add_subdirectory(cli)
