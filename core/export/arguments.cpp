#include "core/export/arguments.hpp"

#include "core/model/wording.hpp"

namespace gpu_profile::exporting {
namespace {

void visit_ranks(std::string_view name, const std::set<Rank>& ranks, const ArgumentVisitor& visit) {
  if (ranks.empty()) return;
  const std::string text = name_ranks({ranks.begin(), ranks.end()});
  visit({name, 0, {no_index, &text}});
}

}  // namespace

void for_each_argument_of(const CollectivePart& collective, const ArgumentVisitor& visit) {
  if (collective.ranks > 0) visit({"ranks", static_cast<uint64_t>(collective.ranks)});
  if (collective.bytes > 0) visit({"bytes", collective.bytes});
  if (collective.matched) visit({"wait_ns", static_cast<uint64_t>(collective.wait().count())});
  for (const MeetingPart::Kind kind : {MeetingPart::Kind::send, MeetingPart::Kind::receive}) {
    std::set<Rank> peers;
    for (const MeetingPart& part : collective.meetings) {
      if (part.kind == kind) peers.insert(part.peer_rank);
    }
    visit_ranks(kind == MeetingPart::Kind::send ? "to" : "from", peers, visit);
  }
}

void for_each_argument_of(const JobMark& mark, const ArgumentVisitor& visit) {
  if (!mark.text.empty()) visit({"text", 0, {no_index, &mark.text}});
  visit_ranks("ranks", {mark.ranks.begin(), mark.ranks.end()}, visit);
}

}  // namespace gpu_profile::exporting
