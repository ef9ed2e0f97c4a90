// Every form of NVTX call, once. Programs on the simulated GPU and on a real one both make them, and
// tests/fixtures/nvtx-forms.txt is what their recordings must hold.
#pragma once

#include <nvtx3/nvToolsExt.h>

#include <thread>

inline nvtxEventAttributes_t nvtx_message(nvtxMessageType_t type, nvtxMessageValue_t value) {
  nvtxEventAttributes_t attributes{};
  attributes.version = NVTX_VERSION;
  attributes.size = sizeof attributes;
  attributes.messageType = type;
  attributes.message = value;
  return attributes;
}

inline void make_every_nvtx_call() {
  nvtxMessageValue_t value{};
  nvtxRangePushA("plain");
  nvtxRangePushW(L"wide \u00e9\u4e2d\U0001F600");
  value.ascii = "attributes";
  nvtxEventAttributes_t attributes = nvtx_message(NVTX_MESSAGE_TYPE_ASCII, value);
  nvtxRangePushEx(&attributes);
  nvtxMarkA("plain mark");
  nvtxMarkW(L"wide mark");
  nvtxMarkEx(&attributes);
  // One more pop than there were pushes.
  for (int pops = 0; pops < 4; ++pops) nvtxRangePop();

  const nvtxRangeId_t first = nvtxRangeStartA("first");
  const nvtxRangeId_t second = nvtxRangeStartW(L"second");
  nvtxRangeEnd(first);
  nvtxRangeEnd(nvtxRangeStartEx(&attributes));

  nvtxDomainHandle_t domain = nvtxDomainCreateA("solver");
  value.registered = nvtxDomainRegisterStringA(domain, "registered");
  attributes = nvtx_message(NVTX_MESSAGE_TYPE_REGISTERED, value);
  nvtxRangePushA("outside the domain");
  nvtxDomainRangePushEx(domain, &attributes);
  nvtxRangePop();
  nvtxDomainRangePop(domain);
  nvtxDomainRangeEnd(domain, nvtxDomainRangeStartEx(domain, &attributes));

  domain = nvtxDomainCreateW(L"wide domain");
  value.registered = nvtxDomainRegisterStringW(domain, L"wide registered");
  attributes = nvtx_message(NVTX_MESSAGE_TYPE_REGISTERED, value);
  nvtxDomainMarkEx(domain, &attributes);
  value.unicode = L"wide attributes";
  attributes = nvtx_message(NVTX_MESSAGE_TYPE_UNICODE, value);
  nvtxDomainMarkEx(domain, &attributes);
  std::thread([&] { nvtxRangeEnd(second); }).join();
}
