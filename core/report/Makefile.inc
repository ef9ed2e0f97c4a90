noinst_LIBRARIES += libreports.a
libreports_a_SOURCES = \
  core/report/charts/charts.cpp core/report/charts/charts.hpp \
  core/report/charts/heat_chart.cpp core/report/charts/idle_chart.cpp core/report/charts/memory_chart.cpp \
  core/report/charts/roofline_chart.cpp core/report/charts/steps_chart.cpp \
  core/report/code_secrets.cpp core/report/code_secrets.hpp \
  core/report/diff.cpp core/report/diff.hpp \
  core/report/diff_page.cpp core/report/diff_page.hpp \
  core/report/grouped_ranks.cpp core/report/grouped_ranks.hpp \
  core/report/job_tables.cpp core/report/job_tables.hpp \
  core/report/json.cpp core/report/json.hpp \
  core/report/large_job_text.cpp core/report/large_job_text.hpp \
  core/report/like_rows.cpp core/report/like_rows.hpp \
  core/report/live_text.cpp core/report/live_text.hpp \
  core/report/overview.cpp core/report/overview.hpp \
  core/report/page.cpp core/report/page.hpp \
  core/report/page_file.cpp core/report/page_file.hpp \
  core/report/rank_remarks.cpp core/report/rank_remarks.hpp \
  core/report/run.cpp core/report/run.hpp \
  core/report/source_lines.cpp core/report/source_lines.hpp \
  core/report/stack_views.cpp core/report/stack_views.hpp \
  core/report/stacks_now.cpp core/report/stacks_now.hpp \
  core/report/tables.cpp core/report/tables.hpp \
  core/report/text.cpp core/report/text.hpp \
  core/report/text_grid.cpp core/report/text_grid.hpp \
  core/report/timeline/curves.cpp core/report/timeline/curves.hpp \
  core/report/timeline/excerpt.cpp core/report/timeline/excerpt.hpp \
  core/report/timeline/labels.cpp core/report/timeline/labels.hpp \
  core/report/timeline/lanes.cpp core/report/timeline/lanes.hpp \
  core/report/timeline/marks.cpp core/report/timeline/marks.hpp \
  core/report/timeline/plan.cpp core/report/timeline/plan.hpp \
  core/report/timeline/probes.cpp core/report/timeline/probes.hpp \
  core/report/timeline/timeline_json.cpp core/report/timeline/timeline_json.hpp \
  core/report/watch_fields.hpp \
  core/report/watch_file.cpp core/report/watch_file.hpp \
  core/report/watch_json.cpp core/report/watch_json.hpp \
  core/report/watch_page.cpp core/report/watch_page.hpp \
  core/report/watch_tables.cpp core/report/watch_tables.hpp \
  core/report/watch_text.cpp core/report/watch_text.hpp \
  core/report/window_rows.cpp core/report/window_rows.hpp

# The pages are bundled into strings of C++. The tarball has those, so that it builds with no tools for scripts.
pages = report-page.inc diff-page.inc
page_folder = $(srcdir)/core/report/page
$(pages): $(wildcard $(page_folder)/*.* $(page_folder)/*/*.* $(page_folder)/assemble)
	$(AM_V_GEN)NODE_PATH='$(NODE_PATH)' $(SHELL) $(page_folder)/assemble '$(ESBUILD)' \
	  $(page_folder)/$(@F:-page.inc=) >$@.part && mv $@.part $@
BUILT_SOURCES = $(pages)
MAINTAINERCLEANFILES = $(pages)
EXTRA_DIST += core/report/page $(pages)
