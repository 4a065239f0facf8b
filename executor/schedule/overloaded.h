#ifndef CUBEPLAN_EXECUTOR_SCHEDULE_OVERLOADED_H_
#define CUBEPLAN_EXECUTOR_SCHEDULE_OVERLOADED_H_

namespace cubeplan {

// Joins lambdas into one visitor for std::visit.
template <typename... Cases>
struct Overloaded : Cases... {
  using Cases::operator()...;
};
template <typename... Cases>
Overloaded(Cases...) -> Overloaded<Cases...>;

}  // namespace cubeplan

#endif  // CUBEPLAN_EXECUTOR_SCHEDULE_OVERLOADED_H_
