noinst_LIBRARIES += libwatch.a
libwatch_a_SOURCES = \
  core/watch/alert_book.cpp core/watch/alert_book.hpp \
  core/watch/culprit.cpp core/watch/culprit.hpp \
  core/watch/fault_text.cpp core/watch/fault_text.hpp \
  core/watch/gpu_health.cpp core/watch/gpu_health.hpp \
  core/watch/hang_alerts.cpp core/watch/hang_alerts.hpp \
  core/watch/job_monitor.cpp core/watch/job_monitor.hpp \
  core/watch/lateness.cpp core/watch/lateness.hpp \
  core/watch/line_times.cpp core/watch/line_times.hpp \
  core/watch/members.cpp core/watch/members.hpp \
  core/watch/news.hpp \
  core/watch/node_monitor.cpp core/watch/node_monitor.hpp \
  core/watch/pace_judge.cpp core/watch/pace_judge.hpp \
  core/watch/pause_verdict.cpp core/watch/pause_verdict.hpp \
  core/watch/slowdown_alerts.cpp core/watch/slowdown_alerts.hpp \
  core/watch/standstill.cpp core/watch/standstill.hpp \
  core/watch/step_filter.cpp core/watch/step_filter.hpp \
  core/watch/step_history.cpp core/watch/step_history.hpp \
  core/watch/thinned.hpp
