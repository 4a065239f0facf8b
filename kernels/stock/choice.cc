#include "kernels/stock/choice.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "domain/arch_traits.h"
#include "domain/type_facts.h"
#include "kernels/families.h"
#include "kernels/stock/conversions.h"

namespace cubeplan::stock {
namespace {

void Pack(Problem& p) {
  p.a_format = p.b_format = Format::kNz;
  // The conversions leave their results in L2, as far as they fit.
  p.cache = CacheState::kWarm;
}

bool CanRun(const Kernel& kernel, const Workload& workload) {
  if (!UnhonouredFeature(kernel, workload).empty() ||
      !kernel.Supports(workload).ok()) {
    return false;
  }
  Findings findings = Findings::Unworded();
  kernel.CheckProblem(workload, findings);
  if (!findings.any()) return true;
  // It may be a mere warning.
  findings = {};
  kernel.CheckProblem(workload, findings);
  return IsLegal(findings.violations());
}

bool CanRun(const Choice& choice, const Workload& workload) {
  if (!choice.claim.packs_operands) return CanRun(*choice.kernel, workload);
  Workload packed = workload;
  Pack(packed.problem);
  return CanRun(*choice.kernel, packed);
}

// Such as "int8 by int4 (W4A8) into bf16".
std::string TypesText(const Problem& p) {
  const bool is_mixed = IsInteger(p.b_dtype) && p.a_dtype != p.b_dtype;
  return absl::StrCat(NameOf(p.a_dtype), " by ", NameOf(p.b_dtype),
                      is_mixed ? absl::StrCat(" (W", BitsOf(p.b_dtype), "A",
                                              BitsOf(p.a_dtype), ")")
                               : "",
                      " into ", NameOf(p.c_dtype));
}

}  // namespace

std::optional<Choice> Choose(Workload& workload) {
  workload.problem = Prepared(std::move(workload.problem), workload.chip());
  absl::InlinedVector<Choice, 8> claims;
  for (const Registration* family : Registrations()) {
    if (!family->is_stock) continue;
    const Claim claim = family->kernel->ClaimOn(workload);
    if (claim.sureness != Sureness::kNone)
      claims.push_back({family->kernel, claim});
  }
  for (const bool yields : {false, true}) {
    for (const Choice& choice : claims) {
      if (choice.claim.yields != yields || !CanRun(choice, workload)) continue;
      if (choice.claim.packs_operands) Pack(workload.problem);
      return choice;
    }
  }
  return std::nullopt;
}

absl::Status WhyNoChoice(Workload workload) {
  const Problem given = workload.problem;
  workload.problem = Prepared(given, workload.chip());
  // An operator that comes close can say what is wrong.
  std::string nearest;
  for (const Registration* family : Registrations()) {
    const Kernel& kernel = *family->kernel;
    if (!family->is_stock) continue;
    // Its objections would point to an operator that takes no groups either.
    if (given.groups > 1 && !kernel.Honours("group_rows")) continue;
    const Sureness sureness = kernel.ClaimOn(workload).sureness;
    if (sureness == Sureness::kNone ||
        !UnhonouredFeature(kernel, workload).empty()) {
      continue;
    }
    const absl::Status supported = kernel.Supports(workload);
    if (!supported.ok() && sureness == Sureness::kCertain) {
      nearest = absl::StrCat(" (", supported.message(), ")");
    }
    Findings findings;
    if (supported.ok()) kernel.CheckProblem(workload, findings);
    if (findings.any()) {
      nearest = absl::StrCat(" (", kernel.name(), ": ",
                             findings.violations().front().detail, ")");
      break;
    }
  }
  return absl::InvalidArgumentError(
      absl::StrCat("no stock operator that cubeplan models multiplies ",
                   TypesText(given), given.groups > 1 ? " in groups" : "",
                   given.batch > 1 ? " in a batch" : "",
                   given.quant == Quant::kNone
                       ? ""
                       : absl::StrCat(" with quant = ", NameOf(given.quant)),
                   " on ", workload.chip().name, nearest,
                   "; change the types, or name a kernel with --kernel"));
}

bool IsStock(const Kernel& kernel) {
  return std::ranges::any_of(Registrations(), [&](const Registration* family) {
    return family->is_stock && family->kernel == &kernel;
  });
}

absl::string_view UnhonouredFeature(const Kernel& kernel,
                                    const Workload& workload) {
  const Problem& problem = workload.problem;
  if (!TraitsOf(workload.chip()).has_fixpipe && !kernel.Honours(kNoFixpipe))
    return kNoFixpipe;
  if (problem.quant == Quant::kToken && !kernel.Honours(kTokenScales))
    return kTokenScales;
#define CUBEPLAN_CHECK_FIELD(type, name, default_value, ...) \
  if (problem.name != plain.name && !kernel.Honours(#name)) return #name;
  static const Problem& plain = *new Problem;
  CUBEPLAN_ADDED_PROBLEM_FIELDS(CUBEPLAN_CHECK_FIELD)
#undef CUBEPLAN_CHECK_FIELD
  return "";
}

}  // namespace cubeplan::stock
