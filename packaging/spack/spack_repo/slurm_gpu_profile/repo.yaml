repo:
  namespace: slurm_gpu_profile
  api: v2.0
