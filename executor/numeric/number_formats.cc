#include "executor/numeric/number_formats.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <utility>
#include <vector>

namespace cubeplan::numeric {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

// A binary float with a sign, a biased exponent and subnormals. The codes are
// those of positive values.
struct FloatFormat {
  int exponent_bits;
  int fraction_bits;
  uint32_t overflow;  // Infinity, or the largest value where there is none.
  bool has_infinity;

  int least_exponent() const { return 2 - (1 << (exponent_bits - 1)); }
  uint32_t sign() const { return 1U << (exponent_bits + fraction_bits); }
};

constexpr FloatFormat FormatOf(DataType type) {
  switch (type) {
    case DataType::kFp16:
      return {5, 10, 0x7C00, true};
    case DataType::kBf16:
      return {8, 7, 0x7F80, true};
    case DataType::kFp8E4m3:
    case DataType::kMxFp8:
      return {4, 3, 0x7E, false};
    case DataType::kFp8E5m2:
      return {5, 2, 0x7C, true};
    case DataType::kMxFp4:
      return {2, 1, 0x7, false};
    default:
      return {8, 23, 0x7F800000, true};
  }
}

double PowerOfTwo(int exponent) {
  return std::bit_cast<double>(static_cast<uint64_t>(exponent + 1023) << 52);
}

int ExponentOf(double magnitude) {
  return static_cast<int>(std::bit_cast<uint64_t>(magnitude) >> 52) - 1023;
}

// For magnitudes below 2^51. Unlike std::nearbyint it needs no call.
double RoundToEven(double value) {
  constexpr double kNoFraction = 0x1.8p52;
  return (value + kNoFraction) - kNoFraction;
}

double DecodeFloat(const FloatFormat& format, uint32_t code) {
  const uint32_t magnitude = code & (format.sign() - 1);
  if (magnitude > format.overflow) return kNan;
  // A subnormal has the exponent of the least normal value, and no leading 1.
  const uint32_t binade = std::max(magnitude >> format.fraction_bits, 1U) - 1;
  const double value =
      format.has_infinity && magnitude == format.overflow
          ? kInfinity
          : (magnitude - (binade << format.fraction_bits)) *
                PowerOfTwo(static_cast<int>(binade) + format.least_exponent() -
                           format.fraction_bits);
  return std::copysign(value, 0.5 - (code & format.sign()));
}

inline uint32_t EncodeFloat(const FloatFormat& format, double value) {
  if (std::isnan(value)) return format.sign() - 1;
  const double magnitude = std::min(std::abs(value), 0x1p200);
  const int exponent = std::max(ExponentOf(magnitude), format.least_exponent());
  // Rounding up to the next power of two carries into the exponent.
  const int64_t code =
      (int64_t{exponent - format.least_exponent()} << format.fraction_bits) +
      static_cast<int64_t>(
          RoundToEven(magnitude * PowerOfTwo(format.fraction_bits - exponent)));
  return static_cast<uint32_t>(std::min<int64_t>(code, format.overflow)) |
         format.sign() * std::signbit(value);
}

constexpr uint32_t kHif8Sign = 0x80;  // Alone, it is NaN.
constexpr uint32_t kHif8Infinity = 0x6F;

// A prefix gives the width of the exponent, and the fraction has what is left.
double DecodeHif8(uint32_t code) {
  if (code == kHif8Sign) return kNan;
  const double sign = code & kHif8Sign ? -1 : 1;
  code &= ~kHif8Sign;
  if (code == kHif8Infinity) return sign * kInfinity;
  if (code == 0) return 0;
  if (code < 8) return sign * PowerOfTwo(static_cast<int>(code) - 23);
  const int width = code >= 32 ? static_cast<int>(code >> 5) + 1 : code >= 16;
  const int fraction_bits = std::min(3, 5 - width);
  int exponent = 0;
  if (width > 0) {
    const int lead = 1 << (width - 1);
    const int field = static_cast<int>(code >> fraction_bits);
    exponent = (lead + field % lead) * (field & lead ? -1 : 1);
  }
  const uint32_t one = 1U << fraction_bits;
  return sign * (one + code % one) * PowerOfTwo(exponent - fraction_bits);
}

// The magnitudes in ascending order with their codes. Infinity stands where
// the next value would, so that rounding finds it.
const std::vector<std::pair<double, uint32_t>>& Hif8Magnitudes() {
  static const auto kSorted = [] {
    std::vector<std::pair<double, uint32_t>> all;
    all.reserve(kHif8Sign);
    for (uint32_t code = 0; code < kHif8Sign; ++code) {
      all.emplace_back(std::min(DecodeHif8(code), 0x1.8p15), code);
    }
    std::ranges::sort(all);
    return all;
  }();
  return kSorted;
}

// The first of the two neighbours between which `magnitude` rounds.
const std::pair<double, uint32_t>* Hif8Below(double magnitude) {
  const auto& all = Hif8Magnitudes();
  return &*std::upper_bound(all.begin() + 1, all.end() - 1,
                            std::pair(magnitude, kHif8Sign)) -
         1;
}

uint32_t EncodeHif8(double value) {
  if (std::isnan(value)) return kHif8Sign;
  const auto* near = Hif8Below(std::abs(value));
  const bool up = 2 * std::abs(value) >= near[0].first + near[1].first;
  const uint32_t code = near[up ? 1 : 0].second;
  return code != 0 && value < 0 ? code | kHif8Sign : code;
}

uint32_t EncodeInteger(int64_t bits, double value) {
  if (std::isnan(value)) return 0;
  const double limit = PowerOfTwo(static_cast<int>(bits) - 1);
  const auto whole =
      static_cast<int64_t>(RoundToEven(std::clamp(value, -limit, limit - 1)));
  return static_cast<uint32_t>(whole & ((int64_t{1} << bits) - 1));
}

// FixPipe's usual cast, with the format known to the compiler.
template <DataType kType>
void NarrowFp32(const uint8_t* from, int64_t count, uint8_t* to) {
  for (int64_t i = 0; i < count; ++i) {
    const auto value = std::bit_cast<float>(CodeAt(from, 32, i));
    SetCode(to, BitsOf(kType), i, EncodeFloat(FormatOf(kType), value));
  }
}

}  // namespace

double Decode(DataType type, uint32_t code) {
  if (IsInteger(type)) {
    const int64_t unused = 32 - BitsOf(type);
    return static_cast<int32_t>(code << unused) >> unused;
  }
  if (BitsOf(type) == 32) return std::bit_cast<float>(code);
  if (type == DataType::kHif8) return DecodeHif8(code);
  return DecodeFloat(FormatOf(type), code);
}

uint32_t Encode(DataType type, double value) {
  if (IsInteger(type)) return EncodeInteger(BitsOf(type), value);
  if (BitsOf(type) == 32)
    return std::bit_cast<uint32_t>(static_cast<float>(value));
  if (type == DataType::kHif8) return EncodeHif8(value);
  return EncodeFloat(FormatOf(type), value);
}

int FractionBitsOf(DataType type) {
  return type == DataType::kHif8 ? 3 : FormatOf(type).fraction_bits;
}

double HalfUlp(DataType type, double magnitude) {
  if (type == DataType::kHif8) {
    const auto* near = Hif8Below(magnitude);
    return (near[1].first - near[0].first) / 2;
  }
  const FloatFormat format = FormatOf(type);
  return PowerOfTwo(std::max(ExponentOf(magnitude), format.least_exponent()) -
                    format.fraction_bits - 1);
}

// Bits 13 to 31 are the top of the scale; 32 to 35 the shift less one, if bit
// 36 is set; 37 to 45 the offset; bit 46 asks for a signed result.
constexpr uint32_t kScaleMask = 0xFFFFE000;

uint64_t QuantParameter::Packed() const {
  const uint64_t shift_field = shift > 0 ? 0x10 | (shift - 1) : 0;
  return (std::bit_cast<uint32_t>(scale) & kScaleMask) | shift_field << 32 |
         static_cast<uint64_t>(offset & 0x1FF) << 37 | uint64_t{1} << 46;
}

QuantParameter QuantParameter::Unpacked(uint64_t bits) {
  const auto high = static_cast<uint32_t>(bits >> 32);
  return {
      .scale = std::bit_cast<float>(static_cast<uint32_t>(bits) & kScaleMask),
      .shift = high & 0x10 ? static_cast<int>(high & 0xF) + 1 : 0,
      .offset = static_cast<int32_t>(high << 18) >> 23};
}

void Convert(DataType from_type, const uint8_t* from, int64_t count,
             DataType to_type, uint8_t* to) {
  if (from_type == to_type) {
    std::memmove(to, from, BytesOf(to_type, count));
  } else if (from_type == DataType::kFp32 && to_type == DataType::kFp16) {
    NarrowFp32<DataType::kFp16>(from, count, to);
  } else if (from_type == DataType::kFp32 && to_type == DataType::kBf16) {
    NarrowFp32<DataType::kBf16>(from, count, to);
  } else {
    for (int64_t i = 0; i < count; ++i) {
      SetValue(to_type, to, i, ValueAt(from_type, from, i));
    }
  }
}

void AddElements(DataType type, const uint8_t* a, const uint8_t* b,
                 int64_t count, uint8_t* to) {
  for (int64_t i = 0; i < count; ++i) {
    SetValue(type, to, i, ValueAt(type, a, i) + ValueAt(type, b, i));
  }
}

}  // namespace cubeplan::numeric
