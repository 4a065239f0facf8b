cubeplan_library(domain
  PUBLIC absl::span absl::status absl::statusor absl::strings absl::str_format)
