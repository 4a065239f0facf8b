#include "tests/bench/rtt/rtt.h"

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <filesystem>
#include <stdexcept>
#include <string>
#include <vector>

#include "cubeplan/v1/service.grpc.pb.h"
#include "grpcpp/create_channel.h"
#include "grpcpp/server_builder.h"

namespace cubeplan {
namespace {

class EmptyService final : public v1::Store::Service {
  grpc::Status Check(grpc::ServerContext*, const v1::CheckRequest*,
                     v1::CheckResponse*) override {
    return grpc::Status::OK;
  }
};

// A thread that has just ended is no failure.
bool PlaceAllThreads(const cpu_set_t& cores) {
  std::error_code error;
  for (const auto& thread :
       std::filesystem::directory_iterator("/proc/self/task", error)) {
    const pid_t id = std::stoi(thread.path().filename());
    if (sched_setaffinity(id, sizeof cores, &cores) != 0 && errno != ESRCH)
      return false;
  }
  return !error;
}

}  // namespace

OnOneCore::OnOneCore() : before_() {
  cpu_set_t one;
  CPU_ZERO(&one);
  CPU_SET(sched_getcpu(), &one);
  if (sched_getaffinity(0, sizeof before_, &before_) != 0 ||
      !PlaceAllThreads(one))
    throw std::runtime_error("cannot pin the benchmark to one core");
}

OnOneCore::~OnOneCore() { PlaceAllThreads(before_); }

double MeasureRttUs(int calls) {
  const OnOneCore pinned;
  using Clock = std::chrono::steady_clock;
  EmptyService service;
  int port = 0;
  const auto server =
      grpc::ServerBuilder()
          .AddListeningPort("127.0.0.1:0", grpc::InsecureServerCredentials(),
                            &port)
          .RegisterService(&service)
          .BuildAndStart();
  grpc::ChannelArguments direct;
  direct.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  const auto stub = v1::Store::NewStub(
      grpc::CreateCustomChannel("127.0.0.1:" + std::to_string(port),
                                grpc::InsecureChannelCredentials(), direct));
  std::vector<double> times_us(calls);
  for (double& time_us : times_us) {
    const Clock::time_point start = Clock::now();
    grpc::ClientContext context;
    v1::CheckResponse response;
    const grpc::Status status = stub->Check(&context, {}, &response);
    if (!status.ok()) throw std::runtime_error(status.error_message());
    time_us =
        std::chrono::duration<double, std::micro>(Clock::now() - start).count();
  }
  server->Shutdown(std::chrono::system_clock::now());
  std::ranges::nth_element(times_us, times_us.begin() + calls / 2);
  return times_us[calls / 2];
}

}  // namespace cubeplan
