#include "kernels/matmul_v3/rules.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "domain/arith.h"
#include "domain/type_facts.h"
#include "kernels/matmul_library/rules.h"
#include "kernels/matmul_v3/mode.h"

namespace cubeplan::matmul_v3 {
namespace {

namespace library = matmul_library;
using absl::StrCat;

constexpr UnusedCell kNeverUsed[] = {{&Tiling::batch_cores, 1},
                                     {&Tiling::constant_tiling},
                                     {&Tiling::swizzle_offset},
                                     {&Tiling::swizzle_direction}};

bool SplitsK(Mode mode) {
  return mode == Mode::kSingleCoreSplitK || mode == Mode::kMultiCoreSplitK ||
         mode == Mode::kDeterministicSplitK;
}

// What a bank's key rounds K up to.
int64_t KeyUnitOfK(const Problem& p) { return C0Of(p.a_dtype); }

void CheckOneTile(const Tiling& t, Findings& findings) {
  const auto check = [&](absl::string_view single_column, int64_t single,
                         absl::string_view base_column, int64_t base) {
    if (single <= base) return;
    findings.Illegal(
        "mmv3-one-tile", {single_column, base_column},
        StrCat(single_column, " is ", single, " and ", base_column, " ", base,
               ", but the kernel computes one tile a block, so "
               "part of C is never written; make them equal"));
  };
  check("single_m", t.single_m, "base_m", t.base_m);
  check("single_n", t.single_n, "base_n", t.base_n);
}

void CheckFullK(const Problem& p, const Tiling& t, Findings& findings) {
  const bool shares_key = RoundUp(t.single_k, KeyUnitOfK(p)) == p.k;
  if (p.k_bank_rounded && shares_key) {
    findings.Caution(
        "mmv3-full-k", {"single_k"},
        StrCat("the bank's key rounded k up to ", p.k,
               ", and the sums are right only for a true k of ", t.single_k));
  } else if (t.single_k != p.k) {
    findings.Illegal(
        "mmv3-full-k", {"single_k"},
        StrCat("the kernel sums exactly single_k terms, ", t.single_k,
               ", and k is ", p.k, "; make them equal",
               shares_key ? ", or put k in bank_rounded if a key rounded it"
                          : ""));
  }
}

void CheckPartitions(const Problem& p, const Tiling& t, Findings& findings) {
  const bool derived = t.l2_m_blocks == 0 || t.l2_n_blocks == 0;
  const auto check = [&](absl::string_view axis, absl::string_view count_column,
                         int64_t count, absl::string_view size_column,
                         int64_t size, int64_t blocks) {
    if (count < 1) {
      findings.Illegal("mmv3-l2", {count_column},
                       StrCat(count_column, " is 0; it must be at least 1"));
      return;
    }
    if (derived) size = CeilDiv(blocks, count);
    if ((count - 1) * size < blocks) return;
    findings.Illegal(
        "mmv3-l2", {count_column, size_column},
        StrCat(count, " partitions of ", size,
               " blocks leave none for the last, as ", axis, " has ", blocks,
               "; lower ", count_column, " to ", CeilDiv(blocks, size)));
  };
  check("M", "l2_m_tiles", t.l2_m_tiles, "l2_m_blocks", t.l2_m_blocks,
        CeilDiv(p.m, t.single_m));
  check("N", "l2_n_tiles", t.l2_n_tiles, "l2_n_blocks", t.l2_n_blocks,
        CeilDiv(p.n, t.single_n));
  if (t.l2_order > 2) {
    findings.Illegal(
        "mmv3-l2", {"l2_order"},
        StrCat("l2_order is ", t.l2_order, "; it must be 0, 1 or 2"));
  }
}

void CheckOnePartition(const Tiling& t, Findings& findings) {
  if (t.l2_m_tiles <= 1 && t.l2_n_tiles <= 1) return;
  findings.Illegal("mmv3-l2", {"l2_m_tiles", "l2_n_tiles"},
                   "the kernel computes only the first partition, so part of C "
                   "is never written; set l2_m_tiles and l2_n_tiles to 1");
}

void CheckChunk(const Tiling& t, Findings& findings) {
  if (t.step_ka == t.step_kb && t.single_k == t.step_ka * t.base_k) return;
  findings.Illegal(
      "mmv3-chunk", {"single_k", "step_ka", "step_kb", "base_k"},
      StrCat("a chunk of K is one packet of each operand, but single_k is ",
             t.single_k, ", step_ka x base_k ", t.step_ka * t.base_k,
             " and step_kb x base_k ", t.step_kb * t.base_k,
             "; make the three equal"));
}

void CheckSingleCoreSplit(const Problem& p, const Tiling& t,
                          Findings& findings) {
  CheckChunk(t, findings);
  if (p.bias && t.l2_order != 0 &&
      std::min(t.single_n, p.n) > t.step_n * t.base_n) {
    findings.Illegal("mmv3-chunk", {"l2_order"},
                     "in strips of columns the kernel gives every strip the "
                     "bias of the first; set l2_order to 0");
  }
  const int64_t packet = t.step_n * t.step_kb;
  if (t.depth_b1 / packet >= 2) return;
  findings.Tolerated("mmv3-chunk", {"depth_b1", "step_n", "step_kb"},
                     StrCat("the kernel preloads B, which has one buffer; it "
                            "runs, but raise depth_b1 to ",
                            SaturatingProduct(2, packet)));
}

void CheckDeterministicSplit(const Problem& p, const Tiling& t,
                             Findings& findings) {
  CheckChunk(t, findings);
  const int64_t base_k = kSplitBaseKBytes * 8 / BitsOf(p.a_dtype);
  if (t.base_m != kSplitBaseSide || t.base_n != kSplitBaseSide ||
      t.base_k != base_k) {
    findings.Illegal("mmv3-chunk", {"base_m", "base_n", "base_k"},
                     StrCat("the kernel has its base block compiled in; set "
                            "base_m and base_n to ",
                            kSplitBaseSide, " and base_k to ", base_k));
  }
  const bool keeps_a = t.iterate_order == 1;
  const int64_t strip = keeps_a ? t.single_m : t.single_n;
  const auto [kept_step, streamed_step] =
      keeps_a ? std::pair(t.step_m, t.step_n) : std::pair(t.step_n, t.step_m);
  const auto [kept_depth, streamed_depth] =
      keeps_a ? std::pair(t.depth_a1, t.depth_b1)
              : std::pair(t.depth_b1, t.depth_a1);
  if (strip != kSplitSteps * kSplitBaseSide || kept_step != kSplitSteps ||
      streamed_step != 1 || kept_depth != kSplitSteps * t.step_ka ||
      streamed_depth != 2 * t.step_ka || t.step_ka > kSplitSteps) {
    findings.Illegal(
        "mmv3-chunk",
        {"iterate_order", "single_m", "single_n", "step_m", "step_n", "step_ka",
         "depth_a1", "depth_b1"},
        keeps_a ? "iterate_order 1 needs single_m 384, step_m 3, step_n 1, K "
                  "steps of 3, depth_a1 9 and depth_b1 6"
                : "iterate_order 0 needs single_n 384, step_m 1, step_n 3, K "
                  "steps of 3, depth_a1 6 and depth_b1 9");
  } else if (t.step_ka < kSplitSteps) {
    findings.Tolerated(
        "mmv3-chunk", {"step_ka", "step_kb", "single_k"},
        StrCat("the K steps are ", t.step_ka,
               "; it runs, but the kernel is built for ", kSplitSteps));
  }
  const int64_t chunks = CeilDiv(p.k, t.single_k);
  if (t.cores > chunks) {
    findings.Illegal("mmv3-chunk", {"cores", "single_k"},
                     StrCat("K has ", chunks, " chunks and cores is ", t.cores,
                            ", so a workspace is summed but never written; "
                            "lower cores to ",
                            chunks));
  }
}

void CheckAtomicSplit(const Problem& p, const Tiling& t, Findings& findings) {
  if (BitsOf(p.a_dtype) != 32 || p.c_dtype != DataType::kFp32 || p.trans_a ||
      !p.trans_b || p.bias) {
    findings.Illegal("mmv3-atomic", {"template"},
                     "multi_core_split_k takes only fp32 with B alone "
                     "transposed and no bias; choose another template");
  }
  const int64_t pieces =
      SaturatingProduct(CeilDiv(p.m, t.single_m), CeilDiv(p.n, t.single_n),
                        CeilDiv(p.k, t.single_k));
  if (pieces == t.cores) return;
  findings.Illegal(
      "mmv3-atomic", {"cores", "single_m", "single_n", "single_k"},
      StrCat("each core computes one piece, but single_m, single_n "
             "and single_k make ",
             pieces, " and cores is ", t.cores, "; make them equal"));
}

void CheckRoomForZeros(const Workload& workload, const Tiling& t,
                       Findings& findings) {
  const int64_t room =
      workload.usable_l1_bytes() - library::L1Bytes(workload.problem, t);
  const int64_t need = ZeroingBytes(workload.problem, t.cores);
  if (room < 0 || need <= room) return;
  findings.Illegal("l1-fit", {"depth_a1", "depth_b1", "base_k", "cores"},
                   StrCat("each core zeroes its share of C from ", need,
                          " bytes of L1, and the packets leave ", room,
                          "; lower depth_a1, depth_b1 or base_k"));
}

void CheckFullLoad(const Problem& p, const Tiling& t, bool loads_a,
                   Findings& findings) {
  const int64_t size = loads_a ? p.m : p.n;
  const int64_t blocks = CeilDiv(size, loads_a ? t.base_m : t.base_n);
  const int64_t k_blocks = CeilDiv(t.single_k, t.base_k);
  if ((loads_a ? t.single_m : t.single_n) >= size &&
      (loads_a ? t.step_m : t.step_n) >= blocks &&
      (loads_a ? t.step_ka : t.step_kb) >= k_blocks) {
    return;
  }
  const absl::string_view single = loads_a ? "single_m" : "single_n";
  const absl::string_view step = loads_a ? "step_m" : "step_n";
  const absl::string_view step_k = loads_a ? "step_ka" : "step_kb";
  findings.Illegal(
      "mmv3-full-load", {single, step, step_k},
      StrCat("all of ", loads_a ? "A" : "B", " must be one packet; raise ",
             single, " to ", size, ", ", step, " to ", blocks, " and ", step_k,
             " to ", k_blocks));
}

void CheckKernelExists(const Problem& p, Mode mode, Findings& findings) {
  const bool is_base = mode == Mode::kBase || mode == Mode::kBaseKShift;
  if (!is_base && HasNzOperand(p)) {
    findings.Illegal("mmv3-kernel", {"template"},
                     StrCat("the operator has no ", NameOf(mode),
                            " for an NZ operand; choose the template base"));
  }
  const Repacking repacking = RepackingOf(p);
  if (repacking.any() &&
      (mode == Mode::kBaseKShift || mode == Mode::kMultiCoreSplitK ||
       mode == Mode::kAFullLoad)) {
    findings.Illegal("mmv3-kernel", {"template"},
                     StrCat("the operator repacks ", repacking.a ? "A" : "B",
                            " here, and has no ", NameOf(mode),
                            " that does; choose another template"));
  }
  // The heuristic's own variants of this schedule do take such problems.
  if (mode == Mode::kBFullLoad && repacking.b && !repacking.a) {
    findings.Tolerated(
        "mmv3-kernel", {"template"},
        "the operator would repack B alone here, and we read its "
        "b_full_load as repacking only A; do not put it in a bank");
  }
}

void CheckDeterminism(const Workload& workload, Mode mode, Findings& findings) {
  if (mode == Mode::kBaseKShift) {
    library::CheckStagger(workload, "template", findings);
  } else if (workload.constraints.deterministic &&
             (mode == Mode::kSingleCoreSplitK ||
              mode == Mode::kMultiCoreSplitK)) {
    findings.Illegal(
        "deterministic", {"template"},
        StrCat(NameOf(mode), " adds with atomics; choose another template"));
  }
}

// The template decides these cells; a row may restate what it decides.
void CheckCompiledCells(const Tiling& t, Mode mode, Findings& findings) {
  const UnusedCell cells[] = {
      {&Tiling::unit_flag, UsesUnitFlag(mode) ? 1 : 0},
      {&Tiling::k_shift, mode == Mode::kBaseKShift ? 1 : 0},
      {&Tiling::preload, mode == Mode::kSingleCoreSplitK ? 2 : 0}};
  findings.CheckUnused(t, "matmul_v3", cells);
  findings.CheckUnused(t, "matmul_v3", kNeverUsed);
  findings.CheckUnused(t, "matmul_v3", library::kMxCells);
}

// The problem as the cube reads it, after any repacking pass.
Problem AsRepacked(Problem p) {
  const Repacking repacking = RepackingOf(p);
  if (repacking.a) p.a_format = Format::kNz;
  if (repacking.b) p.b_format = Format::kNz;
  return p;
}

absl::Status Refusal(absl::string_view what) {
  return absl::InvalidArgumentError(
      StrCat("matmul_v3 ", what, "; use the kernel matmul_api"));
}

}  // namespace

absl::Status Supports(const Workload& workload) {
  const Problem& p = workload.problem;
  if (workload.chip().arch != Arch::k2201) {
    return Refusal(StrCat("is not supported on ", workload.chip().name,
                          ": the 950's operator reads no tuning bank"));
  }
  if (p.batch > 1) {
    return Refusal("has no batch, and BatchMatMulV3 has no tuning bank");
  }
  if (p.groups > 1) return Refusal("has no groups");
  const auto is_float = [](DataType type) {
    return !IsInteger(type) && BitsOf(type) >= 16;
  };
  if (!is_float(p.a_dtype) || !is_float(p.b_dtype) || !is_float(p.c_dtype) ||
      p.quant != Quant::kNone) {
    return Refusal("takes only fp16, bf16, fp32 and hf32, without quant");
  }
  if (p.epilogue != Epilogue::kNone) return Refusal("has no epilogue");
  if (StoredA(p).pitch != StoredA(p).cols || p.ldb != 0 || p.ldc != 0) {
    return Refusal("takes dense tensors, so no lda, ldb or ldc");
  }
  return absl::OkStatus();
}

std::vector<Violation> Check(const Workload& workload, const Tiling& t) {
  const Problem& p = workload.problem;
  const Mode mode = ModeOf(t);
  Findings findings;
  library::CheckTypes(workload, findings);
  library::CheckCores(workload, t, findings);
  CheckKernelExists(p, mode, findings);
  CheckDeterminism(workload, mode, findings);
  findings.CheckRanges(t, library::kSwitchRanges);
  const bool has_partitions = findings.CheckRanges(t, kL2Ranges);
  if (!findings.CheckRanges(t, library::kSizeRanges)) {
    return std::move(findings).Take();
  }

  library::CheckBaseBlock(p, t, findings);
  Problem sliced = AsRepacked(p);
  if (!SplitsK(mode)) sliced.k = t.single_k;  // Its one slice starts at 0.
  library::CheckSlices(sliced, t, findings);
  library::CheckCapacities(
      workload, t, library::LibraryL0Use(t, UsesUnitFlag(mode)), findings);
  library::CheckMdl(t, findings);
  switch (mode) {
    case Mode::kBase:
    case Mode::kBaseKShift:
      CheckOneTile(t, findings);
      break;
    case Mode::kSingleCoreSplitK:
      CheckSingleCoreSplit(p, t, findings);
      break;
    case Mode::kDeterministicSplitK:
      CheckDeterministicSplit(p, t, findings);
      break;
    case Mode::kMultiCoreSplitK:
      CheckOneTile(t, findings);
      CheckAtomicSplit(p, t, findings);
      CheckRoomForZeros(workload, t, findings);
      break;
    case Mode::kAFullLoad:
      CheckOneTile(t, findings);
      CheckFullLoad(p, t, true, findings);
      if (has_partitions) CheckOnePartition(t, findings);
      break;
    case Mode::kBFullLoad:
      CheckFullLoad(p, t, false, findings);
      break;
  }
  if (!SplitsK(mode)) {
    CheckFullK(p, t, findings);
    if (has_partitions) CheckPartitions(p, t, findings);
  }
  CheckCompiledCells(t, mode, findings);
  return std::move(findings).Take();
}

std::vector<BufferFill> Buffers(const Workload& workload,
                                const Tiling& tiling) {
  return library::Buffers(
      workload, tiling,
      library::LibraryL0Use(tiling, UsesUnitFlag(ModeOf(tiling))));
}

bool Deployable(const Workload& workload, const Tiling& tiling) {
  // One key serves every K that rounds to it, and a template that sums exactly
  // single_k terms would be wrong for the others.
  const Problem& p = workload.problem;
  return SplitsK(ModeOf(tiling)) ||
         (p.k % KeyUnitOfK(p) == 0 && !p.k_bank_rounded);
}

}  // namespace cubeplan::matmul_v3
