#include "core/control/control_block.hpp"

#include <sys/mman.h>
#include <unistd.h>

namespace gpu_profile {

SharedControlBlock::SharedControlBlock() : memory_(::memfd_create("gpu-profile", MFD_CLOEXEC)) {
  if (!memory_ || ::ftruncate(memory_.get(), sizeof(ControlBlock)) != 0)
    throw_errno("cannot make a control block");
  map(PROT_READ | PROT_WRITE);
}

SharedControlBlock::SharedControlBlock(Descriptor memory) : memory_(std::move(memory)) {
  map(PROT_READ);
}

void SharedControlBlock::map(int protection) {
  void* address = ::mmap(nullptr, sizeof(ControlBlock), protection, MAP_SHARED, memory_.get(), 0);
  if (address == MAP_FAILED) throw_errno("cannot map the control block");
  block_.reset(static_cast<ControlBlock*>(address));
}

void SharedControlBlock::Unmap::operator()(ControlBlock* block) const {
  ::munmap(block, sizeof *block);
}

}  // namespace gpu_profile
