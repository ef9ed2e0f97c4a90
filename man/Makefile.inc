manual_sources = man/gpu-profile.1.scd man/gpu-profile-options.7.scd man/gpu-profile-admin.8.scd
man_MANS = $(manual_sources:.scd=)
CLEANFILES += $(man_MANS)

# The tarball has these, so that it builds without scdoc.
typeset_manuals = $(manual_sources:.scd=.roff)
$(typeset_manuals): man/%.roff: man/%.scd
	$(AM_V_GEN)$(MKDIR_P) man && $(SCDOC) <$< >man/$*.roff.part && mv man/$*.roff.part man/$*.roff
EXTRA_DIST += $(manual_sources) $(typeset_manuals)
MAINTAINERCLEANFILES += $(typeset_manuals)

# The path goes in last, since scdoc would read markup in it.
$(man_MANS): man/%: man/%.roff config.status
	$(AM_V_GEN)$(MKDIR_P) man && sed 's|@pkglibdir[@]|$(pkglibdir)|g' $< >$@.part && mv $@.part $@
