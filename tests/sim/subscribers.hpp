// The _v2 calls of CUPTI 13.3, under names of our own, since the headers may or may not have them.
#pragma once

#pragma GCC visibility push(default)
#include "core/collector/sources/cupti/subscriber_abi.hpp"

namespace sim::v2 {

using namespace gpu_profile::cupti_v2;
using Handle = CUpti_SubscriberHandle;

CUptiResult subscribe(Handle* handle, CUpti_CallbackFunc callback, void* data,
                      Subscriber* about) __asm__("cuptiSubscribe_v2");
CUptiResult register_buffers(Handle handle, RequestBuffer request,
                             CompleteBuffer complete) __asm__("cuptiActivityRegisterCallbacks_v2");
CUptiResult enable(Handle handle, CUpti_ActivityKind kind,
                   const KindConfig* config) __asm__("cuptiActivityEnable_v2");
CUptiResult disable(Handle handle, CUpti_ActivityKind kind,
                    const KindConfig* config) __asm__("cuptiActivityDisable_v2");
CUptiResult next_record(Handle handle, uint8_t* buffer, size_t used,
                        CUpti_Activity** record) __asm__("cuptiActivityGetNextRecord_v2");
CUptiResult dropped_records(Handle handle, CUcontext context, uint32_t stream,
                            size_t* dropped) __asm__("cuptiActivityGetNumDroppedRecords_v2");
CUptiResult timestamp(Handle handle, uint64_t* time) __asm__("cuptiGetTimestamp_v2");
CUptiResult set_attribute(Handle handle, int attribute, size_t* size,
                          void* value) __asm__("cuptiActivitySetAttribute_v2");

}  // namespace sim::v2
#pragma GCC visibility pop
