// The types of CUPTI's _v2 calls, since the headers that we are built with may be older than those calls.
#pragma once

#include <cupti.h>

namespace gpu_profile::cupti_v2 {

// The first member of each struct is its size, and later releases add to the end.
struct Subscriber {
  size_t size;
  const char* name;
  char* earlier_name;
  size_t earlier_name_size;
  uint8_t allows_others;  // from 13.2
};

struct CallList {
  size_t size;
  const CUpti_CallbackId* ids;
  size_t count;
  uint8_t are_wanted;  // else all others are
};

struct CallOptions {
  size_t size;
  const CallList* list;
};

struct KindConfig {
  size_t size;
  struct {
    size_t size, count;
    const int* ids;
  } fields;
  const CallOptions* calls;  // from 13.4, and only for the two kinds of call
};

struct FilledBuffer {
  size_t size = sizeof(FilledBuffer);
  uint64_t thread = 0;
  const void* layouts = nullptr;
  size_t layout_count = 0;
};

using RequestBuffer = void (*)(uint8_t** buffer, size_t* size, size_t* max_records, void* about);
using CompleteBuffer = void (*)(uint8_t* buffer, size_t size, size_t used, FilledBuffer* about);

// Values of CUpti_ActivityAttribute.
inline constexpr int chosen_fields = 11, subscriber_state = 12, thread_id_type = 21, clock = 22;

}  // namespace gpu_profile::cupti_v2
