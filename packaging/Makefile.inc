completiondir = $(datadir)/bash-completion/completions
dist_completion_DATA = packaging/bash-completion/gpu-profile

EXTRA_DIST += packaging/slurm-gpu-profile.spec \
  $(addprefix debian/,changelog control copyright rules source/format)
