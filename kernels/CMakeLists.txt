cubeplan_library(kernels RECURSE PUBLIC cubeplan::executor)
