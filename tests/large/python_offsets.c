// Prints where a CPython keeps what core/collector/sources/python/python_layout.cpp describes. Compile it with
// that version's include folder, and the folder "internal" in that.
#define Py_BUILD_CORE 1
#include <Python.h>
#include <frameobject.h>
#include <pycore_interp.h>
#include <pycore_runtime.h>
#include <stddef.h>
#if PY_MINOR_VERSION >= 14
#include <pycore_interpframe_structs.h>
#elif PY_MINOR_VERSION >= 11
#include <pycore_frame.h>
#endif

#define SHOW(name, type, member) printf("%s=%zu\n", name, offsetof(type, member))

int main(void) {
  SHOW("runtime.main_interpreter", _PyRuntimeState, interpreters.main);
  SHOW("runtime.finalizing", _PyRuntimeState, _finalizing);
#if PY_MINOR_VERSION >= 12
  SHOW("interpreter.threads", PyInterpreterState, threads.head);
  SHOW("gil.at", PyInterpreterState, _gil);
#else
#if PY_MINOR_VERSION == 11
  SHOW("interpreter.threads", PyInterpreterState, threads.head);
#else
  SHOW("interpreter.threads", PyInterpreterState, tstate_head);
#endif
  SHOW("gil.at", _PyRuntimeState, ceval.gil);
#endif
  SHOW("interpreter.collecting", PyInterpreterState, gc.collecting);
  SHOW("gil.holder", struct _gil_runtime_state, last_holder);
  SHOW("gil.locked", struct _gil_runtime_state, locked);
  printf("gil.size=%zu\n", sizeof(struct _gil_runtime_state));

  SHOW("thread.next", PyThreadState, next);
  SHOW("thread.interpreter", PyThreadState, interp);
  SHOW("thread.pthread", PyThreadState, thread_id);
#if PY_MINOR_VERSION >= 11
  SHOW("thread.kernel_id", PyThreadState, native_thread_id);
  SHOW("thread.chunk", PyThreadState, datastack_chunk);
  SHOW("thread.top", PyThreadState, datastack_top);
#endif
#if PY_MINOR_VERSION >= 13
  SHOW("thread.frame", PyThreadState, current_frame);
#elif PY_MINOR_VERSION >= 11
  SHOW("thread.frame", PyThreadState, cframe);
  SHOW("thread.in_c_frame", _PyCFrame, current_frame);
#else
  SHOW("thread.frame", PyThreadState, frame);
#endif

#if PY_MINOR_VERSION >= 11
  SHOW("frame.caller", _PyInterpreterFrame, previous);
  SHOW("frame.owner", _PyInterpreterFrame, owner);
  SHOW("frame.locals", _PyInterpreterFrame, localsplus);
#if PY_MINOR_VERSION >= 13
  SHOW("frame.code", _PyInterpreterFrame, f_executable);
  SHOW("frame.instruction", _PyInterpreterFrame, instr_ptr);
#else
  SHOW("frame.code", _PyInterpreterFrame, f_code);
  SHOW("frame.instruction", _PyInterpreterFrame, prev_instr);
#endif
  SHOW("code.instructions", PyCodeObject, co_code_adaptive);
  SHOW("code.first_traceable", PyCodeObject, _co_firsttraceable);
#else
  SHOW("frame.caller", PyFrameObject, f_back);
  SHOW("frame.code", PyFrameObject, f_code);
  SHOW("frame.instruction", PyFrameObject, f_lasti);
#if PY_MINOR_VERSION == 9
  SHOW("frame.owner", PyFrameObject, f_executing);
#else
  SHOW("frame.owner", PyFrameObject, f_state);
#endif
#endif

  SHOW("code.first_line", PyCodeObject, co_firstlineno);
  SHOW("code.file", PyCodeObject, co_filename);
  SHOW("code.name", PyCodeObject, co_name);
#if PY_MINOR_VERSION == 9
  SHOW("code.lines", PyCodeObject, co_lnotab);
#else
  SHOW("code.lines", PyCodeObject, co_linetable);
#endif
#if PY_MINOR_VERSION >= 12
  SHOW("code.version", PyCodeObject, co_version);
#endif
  printf("text.ascii=%zu\ntext.other=%zu\n", sizeof(PyASCIIObject), sizeof(PyCompactUnicodeObject));
  SHOW("text.state", PyASCIIObject, state);
  SHOW("bytes", PyBytesObject, ob_sval);
  return 0;
}
