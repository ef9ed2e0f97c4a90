manual_sources = man/gpu-profile.1.scd man/gpu-profile-options.7.scd man/gpu-profile-admin.8.scd
man_MANS = $(manual_sources:.scd=)
EXTRA_DIST += $(manual_sources)
CLEANFILES += $(man_MANS)

$(man_MANS): man/%: man/%.scd
	$(AM_V_GEN)$(MKDIR_P) man && sed 's|@pkglibdir[@]|$(pkglibdir)|g' $< | $(SCDOC) >$@.part && mv $@.part $@
