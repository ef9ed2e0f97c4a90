completiondir = $(datadir)/bash-completion/completions
dist_completion_DATA = packaging/bash-completion/gpu-profile packaging/bash-completion/gpu-profile-slurm
# Debian's zsh looks in vendor-completions instead, so debian/rules sets this.
zshcompletiondir = $(datadir)/zsh/site-functions
dist_zshcompletion_DATA = packaging/zsh-completion/_gpu-profile

EXTRA_DIST += packaging/slurm-gpu-profile.spec \
  $(addprefix debian/,changelog control copyright rules source/format)
