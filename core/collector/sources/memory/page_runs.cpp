#include "core/collector/sources/memory/page_runs.hpp"

#include <algorithm>
#include <tuple>

namespace gpu_profile::memory {
namespace {

using recording::PageActivity;
using recording::PageEvent;

// The layout of CUPTI 11.8. Later releases only add fields at the end.
using PageRecord = CUpti_ActivityUnifiedMemoryCounter2;

// A longer run would blur the edges of steps, and one with a longer gap would look busier than it was. Both
// are in ticks, of which there are one to four in a nanosecond.
constexpr recording::Ticks longest_page_run = 10'000'000, longest_page_gap = 1'000'000;
// This bounds the memory for blocks at a few megabytes.
constexpr size_t most_managed_blocks = 65536;
// Pages of no known block are merged within one of the driver's own blocks, which have this size.
constexpr uint64_t driver_block_size = 2 << 20;

}  // namespace

void PageRuns::note_block(uint64_t address, uint64_t bytes) {
  blocks_.erase(blocks_.lower_bound(address), blocks_.lower_bound(address + bytes));
  if (blocks_.size() >= most_managed_blocks) blocks_.erase(blocks_.begin());
  blocks_[address] = address + bytes;
}

uint64_t PageRuns::block_at(uint64_t address) const {
  auto block = blocks_.upper_bound(address);
  return block != blocks_.begin() && address < (--block)->second ? block->first
                                                                 : address - address % driver_block_size;
}

void PageRuns::add(const CUpti_Activity& record) {
  const auto& pages = reinterpret_cast<const PageRecord&>(record);
  const auto add_row = [&](PageEvent event, uint32_t device, uint64_t amount, uint64_t end) {
    if (pages.start != 0)
      added_.push_back(
          {pages.start, end > pages.start ? end - pages.start : 0, device, event, pages.address, amount});
  };
  switch (pages.counterKind) {
    case CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_HTOD:
      return add_row(PageEvent::to_device, pages.dstId, pages.value, pages.end);
    case CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_DTOH:
      return add_row(PageEvent::to_host, pages.srcId, pages.value, pages.end);
    case CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_DTOD:
      return add_row(PageEvent::between_devices, pages.dstId, pages.value, pages.end);
    case CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_GPU_PAGE_FAULT:
      return add_row(PageEvent::gpu_faults, pages.srcId, pages.value, pages.end);
    // It is one fault, with no end and no GPU, and its value is an instruction's address.
    case CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_CPU_PAGE_FAULT_COUNT:
      return add_row(PageEvent::cpu_faults, 0, 1, 0);
    default: return;
  }
}

std::vector<PageActivity> PageRuns::take() {
  std::ranges::sort(added_, {}, &PageActivity::start);
  std::vector<PageActivity> runs;
  std::map<std::tuple<uint32_t, PageEvent, uint64_t>, size_t> latest;
  for (const PageActivity& pages : added_) {
    const auto [known, is_new] = latest.try_emplace({pages.device, pages.event, block_at(pages.address)});
    PageActivity* run = is_new ? nullptr : &runs[known->second];
    if (run == nullptr ||
        pages.start - run->start > std::min(longest_page_run, run->duration + longest_page_gap)) {
      known->second = runs.size();
      runs.push_back(pages);
      continue;
    }
    run->duration = std::max(run->duration, pages.start + pages.duration - run->start);
    run->address = std::min(run->address, pages.address);
    run->amount += pages.amount;
  }
  added_.clear();
  return runs;
}

}  // namespace gpu_profile::memory
