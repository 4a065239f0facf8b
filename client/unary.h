#ifndef CUBEPLAN_CLIENT_UNARY_H_
#define CUBEPLAN_CLIENT_UNARY_H_

// A call of one request and one response.

#include "absl/status/statusor.h"
#include "client/link.h"
#include "domain/status_macros.h"
#include "proto/convert.h"

namespace cubeplan {

template <typename Stub, typename Request, typename Response>
absl::StatusOr<Response> Unary(
    Link& link, Stub& stub,
    grpc::Status (Stub::*method)(grpc::ClientContext*, const Request&,
                                 Response*),
    const Request& request, Link::Call::Span span = Link::Call::Span::kTimed) {
  Link::Call call(link, span);
  Response response;
  CUBEPLAN_RETURN_IF_ERROR(
      call.StatusOf((stub.*method)(call.context(), request, &response)));
  return response;
}

inline v1::Query MessageOf(const Query& query) {
  v1::Query message;
  ToProto(query, &message);
  return message;
}

template <typename Message>
auto ValueOf(const absl::StatusOr<Message>& response)
    -> decltype(FromProto(*response)) {
  if (!response.ok()) return response.status();
  return FromProto(*response);
}

}  // namespace cubeplan

#endif  // CUBEPLAN_CLIENT_UNARY_H_
