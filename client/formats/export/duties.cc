// What a TCubeTiling leaves to the kernel. The core map is that of
// kernels/matmul_api/grid.h.

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "client/formats/export/exporters.h"
#include "domain/arith.h"
#include "domain/operands.h"
#include "domain/quantisation.h"

namespace cubeplan::formats {
namespace {

using absl::StrCat;
using absl::StrFormat;
using Lines = std::vector<std::string>;

void AddConfiguration(const Query& query, const Tiling& t, Lines& duties) {
  const Problem& p = query.problem;
  const bool is_mdl = t.template_name == "mdl";
  duties.push_back(StrFormat(
      "Use the %s template (%s), with the unit flag %s (enUnitFlag).",
      is_mdl ? "MDL" : "Norm", is_mdl ? "GetMDLConfig" : "GetNormalConfig",
      t.unit_flag == 1 ? "on" : "off"));
  if (is_mdl && t.k_shift == 1) {
    duties.emplace_back("Stagger K over the cores (enableKdimReorderLoad).");
  }
  if (is_mdl && t.preload != 0) {
    duties.push_back(StrFormat("Preload along %s (doMTE2Preload = %d).",
                               t.preload == 1 ? "M" : "N", t.preload));
  }
  if (t.constant_tiling == 1) {
    duties.emplace_back(
        query.m_min > 0
            ? "Compile in the tiling for mMax as a constant "
              "(GetMatmulApiTiling), "
              "in a kernel for this interval alone. A smaller M keeps it: "
              "pass that M and its singleCoreM at run time (SetOrgShape, "
              "SetTail)."
            : "Compile the tiling in as a constant (GetMatmulApiTiling); each "
              "call's extent may still be set at run time.");
  }
  if (p.a_dtype == DataType::kHf32) duties.emplace_back("Call SetHF32(true).");
  if (p.lda != 0 || p.ldb != 0 || p.ldc != 0) {
    duties.push_back(StrFormat(
        "Give the row pitches to SetOrgShape, as the tiling holds the true "
        "sizes: A %d, B %d, C %d elements.",
        StoredA(p).pitch, StoredB(p).pitch, StoredC(p).pitch));
  }
}

// In an interval the counts follow M, so they are given as formulas.
void AddCoreMap(const Query& query, const Tiling& t, Lines& duties) {
  const Problem& p = query.problem;
  const bool varies = query.m_min > 0;
  const int64_t m_cores =
      CeilDiv(CeilDiv(MatrixRows(p), t.single_m), t.l2_m_tiles);
  const int64_t n_cores = CeilDiv(CeilDiv(p.n, t.single_n), t.l2_n_tiles);
  duties.push_back(StrFormat(
      "Launch %s cube cores, with this core map: mCnt = %s, nCnt = %d, kCnt = "
      "%d; core c has mIdx = c %% mCnt, nIdx = c / mCnt %% nCnt, kIdx = c / "
      "(mCnt * nCnt) %% kCnt and team = c / (mCnt * nCnt * kCnt). It exits if "
      "team >= %s.",
      varies ? "usedCoreNum" : StrCat(t.cores),
      varies ? "ceil(ceil(M / singleCoreM) / l2MTileCnt)" : StrCat(m_cores),
      n_cores, CeilDiv(p.k, t.single_k),
      varies ? "batchCores" : StrCat(t.batch_cores)));
  if (t.l2_m_tiles == 1 && t.l2_n_tiles == 1) {
    duties.emplace_back(
        "Make one L2 pass: one call from row mIdx * singleCoreM, column nIdx * "
        "singleCoreN and depth kIdx * singleCoreK, cut at the edges "
        "(SetTail).");
  } else {
    duties.push_back(StrFormat(
        "Make %s x %d L2 passes (pm, pn), pm varying fastest: in each, one "
        "call from row (pm * mCnt + mIdx) * singleCoreM, column (pn * nCnt + "
        "nIdx) * singleCoreN and depth kIdx * singleCoreK, cut at the edges "
        "(SetTail) and skipped beyond them.",
        varies ? "l2MTileCnt" : StrCat(t.l2_m_tiles), t.l2_n_tiles));
  }
  if (p.batch > 1 || p.groups > 1) {
    duties.push_back(StrFormat(
        "Do that for the %s team, team + %s, and so on, each with all its "
        "passes.%s",
        p.groups > 1 ? "groups" : "matrices",
        varies ? "batchCores" : StrCat(t.batch_cores),
        p.groups > 1 ? " The plan assumes that the rows spread evenly: a group "
                       "of more than M rows needs further passes."
                     : ""));
  }
}

void AddOutput(const Problem& p, const Tiling& t, Lines& duties) {
  if (t.single_k < p.k) {
    duties.push_back(StrCat(
        "Zero C first, and write it with atomic add: K is split over cores.",
        p.bias ? " Only kIdx 0 adds the bias." : ""));
  } else {
    duties.emplace_back("Write C without atomics; it need not be zeroed.");
  }
  if (const Quant quant = QuantOf(p); quant != Quant::kNone) {
    duties.push_back(StrCat("Scale in FixPipe (", quant == Quant::kTensor
                                                      ? "SetQuantScalar)."
                                                      : "SetQuantVector)."));
  }
  if (p.epilogue == Epilogue::kRelu)
    duties.emplace_back("Apply ReLU in FixPipe.");
  if (p.epilogue == Epilogue::kAdd) {
    duties.emplace_back(
        "Write the product to a workspace shaped like C; after a barrier, add "
        "the residual on the vector cores.");
  }
}

}  // namespace

std::vector<std::string> KernelDuties(const CheckedRow& row) {
  const Tiling& tiling = *row.plan.tiling;
  Lines duties;
  AddConfiguration(row.query, tiling, duties);
  AddCoreMap(row.query, tiling, duties);
  AddOutput(row.query.problem, tiling, duties);
  if (!row.plan.message.empty()) {
    duties.push_back(StrCat("Mind this warning: ", row.plan.message));
  }
  return duties;
}

}  // namespace cubeplan::formats
