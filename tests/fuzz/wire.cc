// What a server takes from a client, and a client from a server or a snapshot.

#include <zlib.h>

#include <algorithm>

#include "client/cache.h"
#include "domain/canonical.h"
#include "planner/planner.h"
#include "proto/convert.h"
#include "proto/snapshot.h"
#include "tests/fuzz/targets.h"
#include "tests/random/random_case.h"

namespace cubeplan::fuzz {
namespace {

template <typename Message>
bool Converts(absl::string_view bytes) {
  Message message;
  return message.ParseFromArray(bytes.data(), std::ssize(bytes)) &&
         Accepted(FromProto(message).status());
}

bool ReadMessage(absl::string_view bytes) {
  const google::protobuf::LogSilencer quiet;
  const bool is_other = Converts<v1::Measurement>(bytes) ||
                        Converts<v1::TransferMeasurement>(bytes) ||
                        Converts<v1::JobSpec>(bytes);
  v1::Query message;
  if (!message.ParseFromArray(bytes.data(), std::ssize(bytes))) return is_other;
  absl::StatusOr<Query> query = FromProto(message);
  if (!Accepted(query.status())) return is_other;
  query->effort = Effort::kFast;
  query->m_min = 0;
  const absl::StatusOr<Plan> plan = FindPlan(*query);
  if (!Accepted(plan.status())) return false;

  v1::Query asked;
  ToProto(*query, &asked);
  Require(FromProto(asked) == query, "a query survives the wire");
  v1::Plan sent;
  ToProto(*plan, &sent);
  v1::Plan received;
  Require(received.ParseFromString(sent.SerializeAsString()) &&
              FromProto(received).ok(),
          "a plan survives the wire", plan->message);
  return true;
}

bool ReadReply(absl::string_view bytes) {
  const google::protobuf::LogSilencer quiet;
  if (v1::KernelInfo kernel;
      kernel.ParseFromArray(bytes.data(), std::ssize(bytes)))
    FromProto(kernel);
  const bool converts[] = {Converts<v1::Answer>(bytes),
                           Converts<v1::Job>(bytes),
                           Converts<v1::CalibrateResponse>(bytes),
                           Converts<v1::StoredMeasurement>(bytes)};
  return std::ranges::count(converts, true) > 0;
}

template <typename Message>
std::string Serialised(const auto& value) {
  Message message;
  ToProto(value, &message);
  return message.SerializeAsString();
}

// The input is what lies inside the gzip stream, whose checksum would stop
// every mutation.
bool LoadSnapshot(absl::string_view bytes) {
  const google::protobuf::LogSilencer quiet;
  const std::string path = ScratchFile("snapshot", "");
  gzFile file = gzopen(path.c_str(), "ab0");
  gzfwrite(bytes.data(), 1, bytes.size(), file);
  gzclose(file);
  PlanCache cache(0);
  if (!Accepted(cache.LoadSnapshot(path, /*keep_stale=*/true).status()))
    return false;
  const auto ask = [&](const v1::Record& record) {
    const auto stored = FromProto(record.plan());
    if (!stored.ok()) return absl::OkStatus();
    Query query = stored->query;
    const auto find_in_range = [&] {
      if (const auto asked = Canonicalise(query); asked.ok())
        cache.FindInRange(*asked);
    };
    cache.FindExact(query);
    find_in_range();
    query.problem.m = query.m_min / 2 + query.problem.m / 2;
    query.m_min = 0;
    find_in_range();
    cache.FindTiling(query);
    return absl::OkStatus();
  };
  return ReadSnapshot(path, ask).ok();
}

std::string Framed(const std::string& bytes) {
  const uint32_t size = bytes.size();
  return std::string(reinterpret_cast<const char*>(&size), sizeof size) + bytes;
}

}  // namespace

std::vector<Target> WireTargets() {
  Query query = {.chip = *FindChip("910B3"),
                 .problem = {.m = 40, .n = 256, .k = 512, .bias = true},
                 .m_min = 1,
                 .effort = Effort::kFast};
  v1::Record range;
  ToProto(StoredPlan{**Canonicalise(query), *FindRangePlans(query)},
          range.mutable_plan());
  const std::string snapshot = std::string("CUBEPLAN\1\0\0\0", 12) +
                               Framed(range.SerializeAsString()) + Framed("");
  std::vector<std::string> queries;
  query.calibration = {{{"2201.launch_cycles", 9000}}};
  for (const char* kernel : {"matmul_api", "matmul_v3", "catlass"}) {
    query.kernel = kernel;
    query.tiling = {};
    query.m_min = 0;
    for (int pinned = 0; pinned < 2; ++pinned) {
      queries.push_back(Serialised<v1::Query>(query));
      query.tiling = AsPartial(*FindPlan(query)->tiling);
    }
    ++query.chip.l2_bytes;  // Such a chip travels in full.
  }
  const Plan plan = *FindPlan(query);
  const std::vector<std::string> replies = {
      Serialised<v1::Answer>(
          Answer{.plans = {plan}, .explanation = *Explain(query, plan, 4)}),
      Serialised<v1::Job>(
          Job{.id = 1, .spec = {.name = "shapes.csv"}, .rows = 2})};
  // The later families send cells and fields by name.
  for (const KernelTemplate& which : EveryTemplate()) {
    queries.push_back(Serialised<v1::Query>(MakeRandomCase(which, 1).query));
  }
  return {{"wire", ReadMessage, queries},
          {"reply", ReadReply, replies},
          {"snapshot", LoadSnapshot, {snapshot}}};
}

}  // namespace cubeplan::fuzz
