// What NCCL and Python export to tell their versions. It is built as libnccl.so.2, for tests to preload.
#pragma GCC visibility push(default)
extern "C" {

extern const unsigned long Py_Version = 0x030c0bf0;

int ncclGetVersion(int* version) {
  *version = 22809;
  return 0;
}
}
#pragma GCC visibility pop
