#ifndef CUBEPLAN_DOMAIN_PIPE_H_
#define CUBEPLAN_DOMAIN_PIPE_H_

#include <array>
#include <cstddef>
#include <cstdint>

#include "absl/strings/string_view.h"
#include "domain/enum_names.h"

namespace cubeplan {

// A core's instruction queues. Each runs in order; they run concurrently.
// A cube core has the first five; a vector core has Scalar, MTE2 and the rest.
enum class Pipe : uint8_t {
  kScalar,
  kMte2,
  kMte1,
  kCube,
  kFixpipe,
  kVector,
  kMte3
};

inline constexpr size_t kPipeCount = 7;

template <>
struct EnumNames<Pipe> {
  static constexpr absl::string_view kWhat = "pipe";
  static constexpr absl::string_view kNames[] = {
      "Scalar", "MTE2", "MTE1", "Cube", "FixPipe", "Vector", "MTE3"};
};

// A figure for each pipe.
struct PerPipe {
  std::array<double, kPipeCount> values = {};

  double& operator[](Pipe pipe) { return values[static_cast<size_t>(pipe)]; }
  double operator[](Pipe pipe) const {
    return values[static_cast<size_t>(pipe)];
  }
  bool operator==(const PerPipe&) const = default;
};

inline constexpr Pipe kAllPipes[] = {
    Pipe::kScalar,  Pipe::kMte2,   Pipe::kMte1, Pipe::kCube,
    Pipe::kFixpipe, Pipe::kVector, Pipe::kMte3};

}  // namespace cubeplan

#endif  // CUBEPLAN_DOMAIN_PIPE_H_
