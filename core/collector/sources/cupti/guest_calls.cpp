// The broker's side of a second client's calls to CUPTI, which are redirected here.
#include "core/collector/sources/cupti/cupti_broker.hpp"
#include "core/vendor/redirect.hpp"

namespace gpu_profile {

namespace {

bool is_call_kind(CUpti_ActivityKind kind) {
  return kind == CUPTI_ACTIVITY_KIND_RUNTIME || kind == CUPTI_ACTIVITY_KIND_DRIVER;
}

}  // namespace

struct CuptiBroker::GuestCalls {
  static CuptiBroker& broker() { return *instance_; }

  // Runs `shared` under the broker's lock or, once we have stepped aside, the guest's call as it was.
  template <class Shared, class... Arguments>
  static CUptiResult relay(Shared shared, CUptiResult (*direct)(Arguments...),
                           Arguments... arguments) noexcept {
    try {
      const std::lock_guard lock(broker().settings_mutex_);
      if (broker().lost_to_.empty()) return shared(broker());
    } catch (const std::bad_alloc&) {
      return CUPTI_ERROR_OUT_OF_MEMORY;
    } catch (const std::exception&) {
      return CUPTI_ERROR_UNKNOWN;
    }
    return direct(arguments...);
  }

  static CUptiResult register_buffers(CUpti_BuffersCallbackRequestFunc request,
                                      CUpti_BuffersCallbackCompleteFunc complete) {
    const auto shared = [&](CuptiBroker& self) {
      self.guest_.set_callbacks({request, complete});
      return CUPTI_SUCCESS;
    };
    return relay(shared, broker().cupti_.register_buffers, request, complete);
  }

  static CUptiResult register_clock(CUpti_TimestampCallbackFunc clock) {
    const auto shared = [&](CuptiBroker& self) {
      self.guest_.set_clock(clock);
      return CUPTI_SUCCESS;
    };
    return relay(shared, broker().cupti_.register_clock, clock);
  }

  // Without the lock: this is called for every CUDA call by some clients.
  static CUptiResult timestamp(uint64_t* time) {
    if (time == nullptr) return CUPTI_ERROR_INVALID_PARAMETER;
    *time = broker().guest_.clock()();
    return CUPTI_SUCCESS;
  }

  static CUptiResult enable(CUpti_ActivityKind kind) {
    const void* caller = __builtin_return_address(0);
    const auto shared = [&](CuptiBroker& self) {
      if (!self.guest_.can_have(kind)) {
        self.step_aside(module_name(caller));
        return self.cupti_.enable(kind);
      }
      self.attach();
      // A flush closes CUPTI's buffers, so what came before is in none that the guest is given.
      if (self.guest_.kinds().empty()) self.flush(false);
      self.guest_.set_kind(kind, true);
      const CUptiResult result = self.cupti_.enable(kind);
      if (result != CUPTI_SUCCESS) self.guest_.set_kind(kind, false);
      self.kinds_guest_had_.insert(kind);
      self.guest_traced_ = true;
      return result;
    };
    const CUptiResult result = relay(shared, broker().cupti_.enable, kind);
    // We may have disabled single ones.
    if (result == CUPTI_SUCCESS && is_call_kind(kind)) broker().enable_every_call(kind);
    return result;
  }

  static CUptiResult disable(CUpti_ActivityKind kind) {
    return relay([&](CuptiBroker& self) { return self.disable_for_guest(kind); }, broker().cupti_.disable,
                 kind);
  }

  template <CUpti_ActivityKind kind>
  static CUptiResult enable_call(CUpti_CallbackId id, uint8_t on) {
    const auto set_call = broker().call_switch(kind);
    const auto shared = [&](CuptiBroker& self) {
      return set_call(id, self.tracing_ && self.is_traced(kind, id) ? 1 : on);
    };
    return relay(shared, set_call, id, on);
  }

  // Not under the lock: the guest's buffer callback may wait for a thread of its own that calls CUPTI.
  static CUptiResult flush(uint32_t flags) {
    const CUptiResult result = broker().cupti_.flush(flags);
    broker().guest_.hand_back();
    return result;
  }

  // CUPTI refuses these two while anything is traced, and ours serve the guest as well.
  static CUptiResult set_thread_id_type(CUpti_ActivityThreadIdType type) {
    return relay([](CuptiBroker& /*self*/) { return CUPTI_SUCCESS; }, broker().cupti_.set_thread_id_type,
                 type);
  }

  static CUptiResult set_attribute(CUpti_ActivityAttribute attribute, size_t* size, void* value) {
    const auto shared = [&](CuptiBroker& self) {
      return attribute == CUPTI_ACTIVITY_ATTR_PER_THREAD_ACTIVITY_BUFFER
                 ? CUPTI_SUCCESS
                 : self.cupti_.set_attribute(attribute, size, value);
    };
    return relay(shared, broker().cupti_.set_attribute, attribute, size, value);
  }

  static CUptiResult subscribe(CUpti_SubscriberHandle* handle, CUpti_CallbackFunc callback, void* data) {
    const CUptiResult result = broker().cupti_.subscribe(handle, callback, data);
    if (result == CUPTI_SUCCESS) broker().guest_subscription_ = *handle;
    return result;
  }

  static CUptiResult unsubscribe(CUpti_SubscriberHandle handle) {
    broker().guest_subscription_ = nullptr;
    return broker().cupti_.unsubscribe(handle);
  }

  // Undoes what the guest did, and leaves CUPTI attached for us.
  static CUptiResult finalize() {
    const auto shared = [](CuptiBroker& self) {
      for (const CUpti_ActivityKind kind : self.guest_.kinds()) self.disable_for_guest(kind);
      self.guest_.set_callbacks({});
      if (CUpti_SubscriberHandle handle = self.guest_subscription_.exchange(nullptr))
        self.cupti_.unsubscribe(handle);
      return CUPTI_SUCCESS;
    };
    return relay(shared, broker().cupti_.finalize);
  }
};

void CuptiBroker::take_guest_calls() const {
  std::vector<Redirect> redirects;
  const auto take = [&]<class Function>(const char* name, Function* ours, Function* original) {
    if (original != nullptr)
      redirect_export(redirects.emplace_back(name, ours), reinterpret_cast<void*>(original));
  };
  take("cuptiActivityRegisterCallbacks", GuestCalls::register_buffers, cupti_.register_buffers);
  take("cuptiActivityRegisterTimestampCallback", GuestCalls::register_clock, cupti_.register_clock);
  take("cuptiGetTimestamp", GuestCalls::timestamp, cupti_.timestamp);
  take("cuptiActivityEnable", GuestCalls::enable, cupti_.enable);
  take("cuptiActivityDisable", GuestCalls::disable, cupti_.disable);
  take("cuptiActivityEnableRuntimeApi", GuestCalls::enable_call<CUPTI_ACTIVITY_KIND_RUNTIME>,
       cupti_.enable_runtime_call);
  take("cuptiActivityEnableDriverApi", GuestCalls::enable_call<CUPTI_ACTIVITY_KIND_DRIVER>,
       cupti_.enable_driver_call);
  take("cuptiActivityFlushAll", GuestCalls::flush, cupti_.flush);
  take("cuptiSetThreadIdType", GuestCalls::set_thread_id_type, cupti_.set_thread_id_type);
  take("cuptiActivitySetAttribute", GuestCalls::set_attribute, cupti_.set_attribute);
  take("cuptiSubscribe", GuestCalls::subscribe, cupti_.subscribe);
  take("cuptiUnsubscribe", GuestCalls::unsubscribe, cupti_.unsubscribe);
  take("cuptiFinalize", GuestCalls::finalize, cupti_.finalize);
  redirect_imports(redirects);
}

CUptiResult CuptiBroker::disable_for_guest(CUpti_ActivityKind kind) {
  if (guest_.kinds() == std::set{kind}) flush(false);
  guest_.set_kind(kind, false);
  const bool is_page_kind = traces_pages_ && kind == CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER;
  if (!tracing_ || !(is_work_kind(kind) || is_call_kind(kind) || is_page_kind)) return cupti_.disable(kind);
  if (is_call_kind(kind) && kinds_guest_had_.contains(kind)) set_calls(kind, true);
  return CUPTI_SUCCESS;
}

void CuptiBroker::step_aside(const std::string& client) {
  set_tracing(false);
  flush(true);
  const CuptiGuest::Callbacks callbacks = guest_.callbacks();
  guest_.set_callbacks({});
  cupti_.register_clock(guest_.clock());
  if (callbacks.request != nullptr) cupti_.register_buffers(callbacks.request, callbacks.complete);
  lost_to_ = client.empty() ? "another tool" : client;
  is_lost_ = true;
}

}  // namespace gpu_profile
