# shellcheck shell=bash
# The real launchers and container runtime that tests/large needs, in an environment under build/.

install_large() {
  local environment=$build/large
  install_packages openssh-server openssh-client pdsh mpich libmpich-dev
  if [[ ! -e $environment/.installed ]]; then
    command -v micromamba >/dev/null || die "--all needs micromamba, to install PyTorch and Apptainer from conda-forge"
    echo "Installing PyTorch, DeepSpeed, Lightning, accelerate and Apptainer into $environment" >&2
    micromamba create --quiet --yes --prefix "$environment" --override-channels --channel conda-forge \
      python=3.12 pip 'pytorch=*=cpu_generic*' apptainer >&2
    "$environment/bin/python" -m pip install --quiet --root-user-action=ignore deepspeed lightning accelerate >&2
    touch "$environment/.installed"
  fi
  export LARGE_BIN=$environment/bin
}
