cubeplan_test(calibration cubeplan::planner cubeplan::kernels cubeplan::formats)
target_compile_definitions(calibration_test
  PRIVATE CUBEPLAN_MODEL_MANUAL="${PROJECT_SOURCE_DIR}/docs/model.md")
