manual_sources = man/gpu-profile.1.scd man/gpu-profile-options.7.scd man/gpu-profile-admin.8.scd
man_MANS = $(manual_sources:.scd=)
EXTRA_DIST += $(manual_sources)
CLEANFILES += $(man_MANS)

# The path goes in last, since scdoc would read markup in it.
$(man_MANS): man/%: man/%.scd config.status
	$(AM_V_GEN)$(MKDIR_P) man && $(SCDOC) <$< >$@.part && sed -i 's|@pkglibdir[@]|$(pkglibdir)|g' $@.part && mv $@.part $@
