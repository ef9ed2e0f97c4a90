completiondir = $(datadir)/bash-completion/completions
dist_completion_DATA = packaging/bash-completion/gpu-profile packaging/bash-completion/gpu-profile-slurm
# Debian's zsh looks in vendor-completions instead, so debian/rules sets this.
zshcompletiondir = $(datadir)/zsh/site-functions
dist_zshcompletion_DATA = packaging/zsh-completion/_gpu-profile

modulefilesdir = $(pkgdatadir)/modulefiles
moduledir = $(modulefilesdir)/gpu-profile
module_DATA = packaging/$(VERSION)
packaging/$(VERSION): packaging/modulefile.in Makefile
	$(AM_V_GEN)$(MKDIR_P) packaging && \
	  sed 's|@modulefilesdir[@]|$(modulefilesdir)|; s|@bindir[@]|$(bindir)|; s|@mandir[@]|$(mandir)|' $< >$@
CLEANFILES += $(module_DATA)

EXTRA_DIST += packaging/easybuild packaging/modulefile.in packaging/slurm-gpu-profile.spec packaging/spack \
  $(addprefix debian/,changelog control copyright rules source/format)
