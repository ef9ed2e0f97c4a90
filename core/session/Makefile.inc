libbase_a_SOURCES += \
  core/session/control_block.cpp core/session/control_block.hpp \
  core/session/injection.cpp core/session/injection.hpp \
  core/session/placement_note.hpp \
  core/session/pulse.cpp core/session/pulse.hpp \
  core/session/sampler_protocol.hpp \
  core/session/session.cpp core/session/session.hpp \
  core/session/socket.cpp core/session/socket.hpp \
  core/session/window_plan.cpp core/session/window_plan.hpp

liblaunch_a_SOURCES += \
  core/session/endings.cpp core/session/endings.hpp \
  core/session/line_channel.cpp core/session/line_channel.hpp \
  core/session/unasked.cpp core/session/unasked.hpp \
  core/session/supervisor_request.cpp core/session/supervisor_request.hpp \
  core/session/typed_path.cpp core/session/typed_path.hpp

libtools_a_SOURCES += \
  core/session/listener.cpp core/session/listener.hpp \
  core/session/node_journal.cpp core/session/node_journal.hpp \
  core/session/recording_service.cpp core/session/recording_service.hpp \
  core/session/remote_control.cpp core/session/remote_control.hpp \
  core/session/stray_watch.cpp core/session/stray_watch.hpp
