// Lets a collector that was built on a new glibc load on 2.17, as containers need.
//
// glibc 2.32 to 2.38 gave new versions to some old functions, and the static C++ runtime began to use
// two new symbols. These definitions are private to the collector and come first, so neither our code
// nor that runtime refers to anything recent. A test checks what is left.
#include <dlfcn.h>
#include <link.h>
#include <pthread.h>

#include <csignal>
#include <span>

#if (defined(__x86_64__) || defined(__aarch64__)) && __GLIBC_PREREQ(2, 32) && \
    !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)

// Each jump begins with the mark that an indirect call may land on. For aarch64, 2.17 is the first glibc.
#ifdef __x86_64__
#define JUMP_TO(name) "endbr64\n\tjmp " name "@PLT"
#define OLD_VERSION(on_x86_64) on_x86_64
#else
#define JUMP_TO(name) "bti c\n\tb " name
#define OLD_VERSION(on_x86_64) "2.17"
#endif

// In assembly, since the headers have declared these names already and with default visibility.
#define DEFINE_HIDDEN(name, code)                                                                          \
  asm(".pushsection .text\n.balign 4\n.globl " name "\n.hidden " name "\n.type " name ", @function\n" name \
      ":\n\t" code "\n.popsection")
#define USE_INSTEAD(name, old, version)                               \
  asm(".symver old_" #name ", " #old "@GLIBC_" OLD_VERSION(version)); \
  DEFINE_HIDDEN(#name, JUMP_TO("old_" #name))
#define USE_OLD(name, version) USE_INSTEAD(name, name, version)

USE_OLD(dladdr, "2.2.5");
USE_OLD(dladdr1, "2.3.3");
USE_OLD(dlclose, "2.2.5");
USE_OLD(dlerror, "2.2.5");
USE_OLD(dlinfo, "2.3.3");
USE_OLD(dlopen, "2.2.5");
USE_OLD(dlsym, "2.2.5");
USE_OLD(pthread_attr_setstacksize, "2.2.5");
USE_OLD(pthread_create, "2.2.5");
USE_OLD(pthread_detach, "2.2.5");
USE_OLD(pthread_key_create, "2.2.5");
USE_OLD(__pthread_key_create, "2.2.5");
USE_OLD(pthread_mutex_trylock, "2.2.5");
USE_OLD(pthread_once, "2.2.5");
USE_OLD(pthread_rwlock_rdlock, "2.2.5");
USE_OLD(pthread_rwlock_unlock, "2.2.5");
USE_OLD(pthread_rwlock_wrlock, "2.2.5");
USE_OLD(pthread_setspecific, "2.2.5");
USE_OLD(pthread_sigmask, "2.2.5");
#if __GLIBC_PREREQ(2, 38)
// The new one differs only in reading "0b" as a prefix.
USE_INSTEAD(__isoc23_strtoul, strtoul, "2.2.5");
#endif

// Zero: the C++ runtime must never assume that there is only one thread.
asm(".pushsection .rodata\n.globl __libc_single_threaded\n.hidden __libc_single_threaded\n"
    "__libc_single_threaded:\n\t.byte 0\n.popsection");

#if __GLIBC_PREREQ(2, 35)
// The unwinder asks this for the unwind tables of the module that holds an address.
int find_unwind_tables(void* address, dl_find_object* result) asm("_dl_find_object");
int find_unwind_tables(void* address, dl_find_object* result) {
  *result = {};
  result->dlfo_map_start = address;
  const auto search = [](dl_phdr_info* module, size_t /*size*/, void* data) {
    auto* object = static_cast<dl_find_object*>(data);
    const auto offset = reinterpret_cast<ElfW(Addr)>(object->dlfo_map_start) - module->dlpi_addr;
    bool holds_address = false;
    object->dlfo_eh_frame = nullptr;
    for (const ElfW(Phdr) & segment : std::span(module->dlpi_phdr, module->dlpi_phnum)) {
      holds_address |= segment.p_type == PT_LOAD && offset - segment.p_vaddr < segment.p_memsz;
      if (segment.p_type == PT_GNU_EH_FRAME)
        object->dlfo_eh_frame = reinterpret_cast<void*>(module->dlpi_addr + segment.p_vaddr);
    }
    return holds_address ? 1 : 0;
  };
  return ::dl_iterate_phdr(search, result) != 0 ? 0 : -1;
}
#endif
#endif
