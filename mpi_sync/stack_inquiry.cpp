#include "mpi_sync/stack_inquiry.hpp"

#include <bit>

#include "core/model/wire.hpp"
#include "mpi_sync/node_stacks.hpp"

namespace gpu_profile {
namespace {

// A collector needs a quarter of a second for its looks, and a busy host may delay it.
constexpr Time looks_timeout = 3s;
// What a node gets in all. Naming native frames may have to read large files of debug information.
constexpr Time node_timeout = 8s;
// Each level of the tree has this much less time than the one above, to pass its answer on.
constexpr Time time_per_level = 250ms;
// An agent confirms a question at once. If it does not, it may be dead, so its children are asked directly.
constexpr Time pass_over_after = 400ms;
// It may also be measuring its clock, which takes up to 2 s, so its own answer is awaited for longer.
constexpr Time give_up_after = 2500ms;

struct InquiryMessage {
  enum class Kind : uint8_t { question, confirmation, answer } kind = Kind::question;
  uint64_t id = 0;
  Time timeout{0};
  JobStacks stacks{};

  void serialize(auto& archive) { archive(kind, id, timeout, stacks); }
};

using Kind = InquiryMessage::Kind;

}  // namespace

void StackInquiry::begin(uint64_t id, Time timeout) {
  latest_id_ = id;
  last_answer_.clear();
  Round& round = round_.emplace(Round{id, Deadline(timeout), Deadline(std::min(timeout, looks_timeout))});
  for (const int child : tree_.children()) ask(round, child);
  node_.ask_for_looks();
}

void StackInquiry::ask(Round& round, int member) {
  round.asked.emplace(member, Asked{Deadline(pass_over_after), Deadline(give_up_after)});
  tree_.send(member, Tag::stacks,
             to_wire(InquiryMessage{Kind::question, round.id, round.deadline.left() - time_per_level}));
}

void StackInquiry::handle(const TreeMessage& message) {
  auto [kind, id, timeout, stacks] = from_wire<InquiryMessage>(message.bytes);
  if (kind == Kind::question && id > latest_id_) begin(id, timeout);
  if (id != latest_id_) return;
  if (kind == Kind::question) {
    // Where an agent was passed over and then wakes up, its children are asked twice.
    if (round_) round_->askers.insert(message.from);
    tree_.send(message.from, Tag::stacks,
               round_ ? to_wire(InquiryMessage{Kind::confirmation, id}) : last_answer_);
  } else if (round_ && kind == Kind::answer) {
    round_->asked.erase(message.from);
    round_->sum.add(std::move(stacks));
  } else if (round_ && round_->asked.contains(message.from)) {
    round_->asked.at(message.from).has_confirmed = true;
  }
}

void StackInquiry::follow_asked(Round& round) {
  for (auto& [member, asked] : round.asked) {
    if (asked.has_confirmed || !asked.passed_over_by.passed() || std::exchange(asked.is_passed_over, true))
      continue;
    for (const int child : tree_.children_of(member)) ask(round, child);
  }
  std::erase_if(round.asked,
                [](const auto& one) { return !one.second.has_confirmed && one.second.given_up_by.passed(); });
}

void StackInquiry::follow_own_node(Round& round) {
  if (!round.has_looks && (node_.has_looks() || round.looks_by.passed())) {
    round.has_looks = true;
    std::tie(round.unnamed, round.own) = start_node_stacks(tree_.index(), node_.take_looks());
  }
  if (!round.own.valid()) return;
  const bool is_ready = round.own.wait_for(0s) == std::future_status::ready;
  if (!is_ready && !round.deadline.passed()) return;
  round.sum.add(is_ready ? round.own.get() : std::move(round.unnamed));
  round.own = {};
}

void StackInquiry::progress() {
  // Those who ask during a round get the next, so that no answer is older than its question.
  if (!round_ && (!(callers_ = node_.take_stack_callers()).empty() || is_watch_asking_)) {
    is_watch_waiting_ = std::exchange(is_watch_asking_, false);
    if (settings_.no_stacks && is_watch_waiting_) answer_for_watch_.emplace();
    if (settings_.no_stacks)
      return refuse_callers("it has the extra no-stacks, so its stacks are not read. Start it without that");
    begin(latest_id_ + 1,
          node_timeout + time_per_level * std::bit_width(static_cast<unsigned>(tree_.size())));
  }
  while (const auto message = tree_.take(Tag::stacks)) handle(*message);
  if (!round_) return;
  follow_asked(*round_);
  follow_own_node(*round_);
  if (!round_->has_looks || round_->own.valid() || !(round_->asked.empty() || round_->deadline.passed()))
    return;
  Round round = std::move(*round_);
  round_.reset();
  if (tree_.is_root()) return answer_callers(std::move(round.sum));
  last_answer_ = to_wire(InquiryMessage{Kind::answer, round.id, {}, std::move(round.sum)});
  for (const int asker : round.askers) tree_.send(asker, Tag::stacks, last_answer_);
}

void StackInquiry::answer_callers(JobStacks job) {
  job.user_code = settings_.user_code;
  job.conclude(hosts_);
  const ControlAnswer answer{"", true, "",
                             callers_.empty() ? "" : std::string(job_stacks_tag) + to_wire(job)};
  for (const Descriptor& caller : std::exchange(callers_, {})) node_.answer(caller, answer);
  if (is_watch_waiting_) answer_for_watch_ = std::move(job);
}

void StackInquiry::refuse_callers(const std::string& why) {
  for (const Descriptor& caller : std::exchange(callers_, {})) node_.answer(caller, {"", false, why});
}

void StackInquiry::end() {
  round_.reset();
  for (Descriptor& caller : node_.take_stack_callers()) callers_.push_back(std::move(caller));
  refuse_callers("the job has ended, and its report is being written");
}

}  // namespace gpu_profile
