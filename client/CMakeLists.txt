cubeplan_library(client
  PUBLIC cubeplan::domain absl::time
  PRIVATE cubeplan::proto absl::cleanup Threads::Threads)
