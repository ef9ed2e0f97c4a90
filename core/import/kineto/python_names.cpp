#include "core/import/kineto/python_names.hpp"

#include <algorithm>
#include <array>
#include <set>

#include "core/base/text.hpp"

namespace gpu_profile::kineto {
namespace {

const std::string standard_folder = ".../lib/python3.x/", packages_folder = ".../site-packages/";

// Those that run during training or serving. Names that users give their own files too, such as "test",
// "profile" and "code", are left out.
constexpr std::string_view standard_modules =
    "_collections_abc _compression _pydecimal _strptime _threading_local _weakrefset abc argparse ast "
    "asyncio "
    "base64 bdb bisect bz2 cProfile calendar codecs collections concurrent configparser contextlib "
    "contextvars "
    "copy copyreg csv ctypes dataclasses datetime decimal difflib dis email encodings enum fnmatch fractions "
    "functools genericpath gettext glob gzip hashlib heapq hmac http importlib inspect ipaddress json "
    "linecache "
    "locale logging lzma mimetypes multiprocessing numbers operator os pathlib pdb pickle pickletools "
    "pkgutil "
    "platform posixpath pprint queue random re reprlib runpy selectors shlex shutil signal socket "
    "socketserver "
    "sqlite3 sre_compile sre_parse ssl statistics string struct subprocess sysconfig tarfile tempfile "
    "textwrap "
    "threading tokenize traceback types typing unittest urllib uuid warnings weakref xml zipfile zipimport";

constexpr std::string_view known_packages =
    "IPython PIL _pytest absl accelerate aiohttp albumentations anyio apex bitsandbytes boto3 botocore click "
    "cloudpickle colossalai comet_ml composer cuda cupy cv2 debugpy deepspeed dgl diffusers dill einops "
    "fairscale fastapi fbgemm_gpu filelock fire flash_attn flashinfer fsspec functorch google grpc h5py "
    "httpx "
    "huggingface_hub hydra ipykernel jax jinja2 jsonargparse kornia librosa liger_kernel lightning "
    "lightning_fabric lightning_utilities loguru matplotlib mlflow mpi4py mpmath msgspec networkx numba "
    "numpy "
    "nvidia nvtx omegaconf optree packaging pandas peft pluggy prometheus_client psutil pyarrow pydantic "
    "pynvml "
    "pytest pytorch_lightning ray regex requests rich safetensors scipy sentence_transformers sentencepiece "
    "sglang six skimage sklearn soundfile starlette submitit sympy tensorboard tensorboardX tensordict "
    "tensorflow tiktoken timm tokenizers torch torch_geometric torchao torchaudio torchdata torchmetrics "
    "torchrec torchvision tornado tqdm traitlets transformer_engine transformers triton trl typer "
    "typing_extensions urllib3 uvicorn uvloop vllm wandb webdataset wrapt xformers yaml zmq";

// Hugging Face's package, whose name many projects give to a folder of their own.
constexpr auto files_of_datasets = std::to_array<std::string_view>(
    {"datasets/arrow_", "datasets/features/", "datasets/fingerprint.py", "datasets/formatting/",
     "datasets/iterable_dataset.py", "datasets/table.py", "datasets/utils/py_utils.py"});

std::set<std::string> set_of_words(std::string_view text) {
  const std::vector<std::string> words = split(text, ' ');
  return {words.begin(), words.end()};
}

std::string with_library_folder(const std::string& file) {
  static const std::set<std::string> standard = set_of_words(standard_modules);
  static const std::set<std::string> packages = set_of_words(known_packages);
  std::string top = file.substr(0, file.find('/'));
  if (top.ends_with(".py")) top.erase(top.rfind('.'));
  if (standard.contains(top)) return standard_folder + file;
  const bool is_of_datasets = std::any_of(files_of_datasets.begin(), files_of_datasets.end(),
                                          [&](std::string_view start) { return file.starts_with(start); });
  return is_of_datasets || packages.contains(top) ? packages_folder + file : file;
}

// "function len>", or "method item of Tensor object at 0x7f3c>".
std::string built_in_function(std::string_view text) {
  if (text.ends_with('>')) text.remove_suffix(1);
  text.remove_prefix(std::min(text.find(' '), text.size() - 1) + 1);
  constexpr std::string_view of = " of ";
  const size_t end = text.find(of);
  std::string name(text.substr(0, end));
  if (end == std::string_view::npos || name.empty()) return name;
  const std::string_view rest = text.substr(end + of.size());
  const std::string owner(rest.substr(0, rest.find(' ')));
  // These stand for a class or a module, and do not say which.
  const bool is_nameless = owner == "type" || owner == "PyCapsule" || owner.starts_with("pybind11_");
  return is_nameless ? name : owner + "." + name;
}

}  // namespace

PythonName python_name(std::string_view name) {
  if (constexpr std::string_view start = "<built-in "; name.starts_with(start) && name != start)
    return {built_in_function(name.substr(start.size())), std::string(built_in_file)};
  // The event stands for this frame, and the module's own `forward` follows it.
  if (name.starts_with("nn.Module: ")) return {"_call_impl", packages_folder + "torch/nn/modules/module.py"};

  constexpr std::string_view after_line = "): ";
  const size_t close = name.rfind(after_line);
  const size_t open = close == std::string_view::npos ? close : name.rfind('(', close);
  if (open == std::string_view::npos) return {std::string(name.substr(0, name.find(" at 0x"))), ""};
  return {std::string(name.substr(close + after_line.size())),
          with_library_folder(std::string(name.substr(0, open))),
          parse_number<uint32_t>(name.substr(open + 1, close - open - 1)).value_or(0)};
}

}  // namespace gpu_profile::kineto
