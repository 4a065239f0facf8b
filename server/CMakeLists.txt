find_package(SQLiteCpp REQUIRED)
find_package(SQLite3 REQUIRED)
find_package(OpenSSL REQUIRED)
find_package(prometheus-cpp REQUIRED)
find_package(spdlog REQUIRED)
find_package(CLI11 REQUIRED)
pkg_check_modules(xxhash REQUIRED IMPORTED_TARGET libxxhash)

cubeplan_library(server EXCLUDE "/main\\.cc$"
  PUBLIC cubeplan::planner cubeplan::proto SQLiteCpp SQLite::SQLite3
  PRIVATE absl::cleanup OpenSSL::Crypto PkgConfig::xxhash prometheus-cpp::core Threads::Threads)

add_executable(cubeplan-server main.cc)
cubeplan_configure(cubeplan-server)
target_compile_options(cubeplan-server PRIVATE -O0) # It only reads flags.
target_compile_definitions(cubeplan-server PRIVATE CUBEPLAN_VERSION="${PROJECT_VERSION}")
target_link_libraries(cubeplan-server PRIVATE cubeplan::server
  CLI11::CLI11 gRPC::grpc++_reflection prometheus-cpp::pull spdlog::spdlog)
